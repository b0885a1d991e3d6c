"""What `land` says, before and after."""

from collections import defaultdict
from collections.abc import Iterator

from msgspec.structs import replace

from vivactl.client import Client
from vivactl.text import say
from vivad.model.language import colon, commas, retold, sentences, tr
from vivad.model.report_words import Line, review_words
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
    will = tr("Would") if args.dry_run else tr("Will")
    for (repository, into, remote), group in _by_branch(plan).items():
        merging = tr("squash these into {base}", base=into) if args.squash else tr("merge these into {base}", base=into)
        pushing = remote and tr("push it to {remote}", remote=remote)
        what = commas((merging, pushing, tr("close them and clear their worktrees")))
        what = what if into else tr("push these to {remote}, with a pull request each", remote=remote)
        yield tr("{will} {what}, in {repository}:", will=will, what=what, repository=repository), "bold"
        for task, each in group:
            yield f"  {task.task_id}  {task.title}", None
            for note in each.notes:
                yield f"    {review_words(note)}", None
    if not plan.landed:
        yield tr("Nothing is ready to land."), None
    for closed in plan.closed:
        state = tr("merged") if closed.because == "merged" else tr("answered")
        yield (
            colon(tr("{will} close {id}, which is {state}", will=will, id=closed.task_id, state=state), closed.title),
            None,
        )
    yield from _rest(plan)


def outcome_lines(landed: Landed, plan: Landed) -> Iterator[Line]:
    said = {(task.task_id, note) for task in plan.landed for each in task.deliveries for note in each.notes}
    for (repository, into, remote), group in _by_branch(landed).items():
        if into:
            at = tr("{base} is at {id} in {repository}", base=into, id=group[-1][1].commit[:10], repository=repository)
            pushed = remote and tr("and is pushed to {remote}", remote=remote)
            yield tr("Landed {n}: {where}.", n=len(group), where=commas((at, pushed))), "bold"
        for task, each in group:
            if not into:
                pushed = tr("pushed {branch} to {remote}", branch=each.branch, remote=remote)
                yield colon(task.task_id, each.url or pushed), "bold"
            for note in (note for note in each.notes if (task.task_id, note) not in said):
                yield f"  {colon(task.task_id, review_words(note))}", None
    for closed in landed.closed:
        yield sentences([tr("Closed {id}.", id=closed.task_id), *map(retold, closed.notes)]), None
    yield from _rest(landed)


def _rest(landed: Landed) -> Iterator[Line]:
    for heading, tasks in ((tr("Left for you"), landed.left), (tr("Not landed"), landed.failed)):
        for each in tasks:
            yield colon(heading, f"{each.task_id}  {each.title}"), "bold"
            yield "  " + retold(each.reason.rstrip(".")) + tr(". ") + retold(each.hint), None
