"""What `land` says, before and after."""

from collections import defaultdict
from collections.abc import Iterator

from msgspec.structs import replace

from vivactl.client import Client
from vivactl.text import say
from vivad.model.report_words import Line
from vivad.protocol.github import Delivered
from vivad.protocol.land import LAND, Landed, LandedTask, Landing


def land_aloud(client: Client, args: Landing) -> Landed:
    """Say what it will do, do just that, and say how it went."""
    plan = client.ask(LAND, replace(args, dry_run=True))
    for line in plan_lines(plan, args):
        say(*line)
    if args.dry_run or not (plan.landed or plan.closed):
        return plan
    print(flush=True)
    landed = client.ask(LAND, planned(args, plan))
    for line in outcome_lines(landed, plan):
        say(*line)
    return replace(landed, left=plan.left + landed.left, failed=plan.failed + landed.failed)


def planned(args: Landing, plan: Landed) -> Landing:
    return replace(args, among=[*(each.task_id for each in plan.landed), *(each.task_id for each in plan.closed)])


def _by_branch(landed: Landed) -> dict[tuple[str, str | None, str | None], list[tuple[LandedTask, Delivered]]]:
    groups = defaultdict(list)
    for task in landed.landed:
        for each in task.deliveries:
            groups[each.repository, each.merged_into, each.pushed_to].append((task, each))
    return groups


def plan_lines(plan: Landed, args: Landing) -> Iterator[Line]:
    will = "Would" if args.dry_run else "Will"
    for (repository, into, remote), group in _by_branch(plan).items():
        how, pushing = "squash" if args.squash else "merge", f", push it to {remote}" if remote else ""
        what = f"{how} these into {into}{pushing}, close them and clear their worktrees"
        yield (
            f"{will} {what if into else f'push these to {remote}, with a pull request each'}, in {repository}:",
            "bold",
        )
        for task, each in group:
            yield f"  {task.task_id}  {task.title}", None
            for note in each.notes:
                yield f"    {note}", None
    if not plan.landed:
        yield "Nothing is ready to land.", None
    for closed in plan.closed:
        yield f"{will} close {closed.task_id}, which is {closed.because}: {closed.title}", None
    yield from _rest(plan)


def outcome_lines(landed: Landed, plan: Landed) -> Iterator[Line]:
    said = {(task.task_id, note) for task in plan.landed for each in task.deliveries for note in each.notes}
    for (repository, into, remote), group in _by_branch(landed).items():
        if into:
            pushed = f", and is pushed to {remote}" if remote else ""
            yield f"Landed {len(group)}: {into} is at {group[-1][1].commit[:10]} in {repository}{pushed}.", "bold"
        for task, each in group:
            if not into:
                yield f"{task.task_id}: {each.url or f'pushed {each.branch} to {remote}'}", "bold"
            for note in (note for note in each.notes if (task.task_id, note) not in said):
                yield f"  {task.task_id}: {note}", None
    for closed in landed.closed:
        yield " ".join([f"Closed {closed.task_id}.", *closed.notes]), None
    yield from _rest(landed)


def _rest(landed: Landed) -> Iterator[Line]:
    for heading, tasks in (("Left for you", landed.left), ("Not landed", landed.failed)):
        for each in tasks:
            yield f"{heading}: {each.task_id}  {each.title}", "bold"
            yield f"  {each.reason.rstrip('.')}. {each.hint}", None
