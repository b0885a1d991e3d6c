from collections import defaultdict

from msgspec import to_builtins
from msgspec.structs import replace

from vivactl.client import Client
from vivactl.derive import AsJson, takes
from vivactl.text import print_json, say
from vivad.protocol.github import Delivered
from vivad.protocol.land import LAND, Landed, LandedTask, Landing


@takes(Landing)
def command(args: Landing, as_json: AsJson = False) -> int:
    """Move your branch to the tested merge of the ready tasks, close them, and clear their worktrees."""
    with Client() as client:
        landed = client.ask(LAND, args) if as_json else land_aloud(client, args)
    if as_json:
        print_json(to_builtins(landed))
    return 1 if landed.failed else 0


def land_aloud(client: Client, args: Landing) -> Landed:
    """Say what it will do, do just that, and say how it went."""
    plan = client.ask(LAND, replace(args, dry_run=True))
    _print_plan(plan, args)
    if args.dry_run or not (plan.landed or plan.closed):
        return plan
    print(flush=True)
    named = [*(each.task_id for each in plan.landed), *(each.task_id for each in plan.closed)]
    landed = client.ask(LAND, replace(args, among=named))
    _print_outcome(landed, plan)
    return replace(landed, left=plan.left + landed.left, failed=plan.failed + landed.failed)


def _by_branch(landed: Landed) -> dict[tuple[str, str | None, str | None], list[tuple[LandedTask, Delivered]]]:
    groups = defaultdict(list)
    for task in landed.landed:
        for each in task.deliveries:
            groups[each.repository, each.merged_into, each.pushed_to].append((task, each))
    return groups


def _print_plan(plan: Landed, args: Landing) -> None:
    will = "Would" if args.dry_run else "Will"
    for (repository, into, remote), group in _by_branch(plan).items():
        how, pushing = "squash" if args.squash else "merge", f", push it to {remote}" if remote else ""
        what = f"{how} these into {into}{pushing}, close them and clear their worktrees"
        say(f"{will} {what if into else f'push these to {remote}, with a pull request each'}, in {repository}:", "bold")
        for task, each in group:
            say(f"  {task.task_id}  {task.title}")
            for note in each.notes:
                say(f"    {note}")
    if not plan.landed:
        say("Nothing is ready to land.")
    for closed in plan.closed:
        say(f"{will} close {closed.task_id}, which is {closed.because}: {closed.title}")
    _print_rest(plan)


def _print_outcome(landed: Landed, plan: Landed) -> None:
    said = {(task.task_id, note) for task in plan.landed for each in task.deliveries for note in each.notes}
    for (repository, into, remote), group in _by_branch(landed).items():
        if into:
            pushed = f", and is pushed to {remote}" if remote else ""
            say(f"Landed {len(group)}: {into} is at {group[-1][1].commit[:10]} in {repository}{pushed}.", "bold")
        for task, each in group:
            if not into:
                say(f"{task.task_id}: {each.url or f'pushed {each.branch} to {remote}'}", "bold")
            for note in (note for note in each.notes if (task.task_id, note) not in said):
                say(f"  {task.task_id}: {note}")
    for closed in landed.closed:
        say(" ".join([f"Closed {closed.task_id}.", *closed.notes]))
    _print_rest(landed)


def _print_rest(landed: Landed) -> None:
    for heading, tasks in (("Left for you", landed.left), ("Not landed", landed.failed)):
        for each in tasks:
            say(f"{heading}: {each.task_id}  {each.title}", "bold")
            say(f"  {each.reason.rstrip('.')}. {each.hint}")
