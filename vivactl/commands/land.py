from msgspec import to_builtins

from vivactl.client import Client
from vivactl.derive import AsJson, takes
from vivactl.landing import land_aloud
from vivactl.text import print_json
from vivad.protocol.land import LAND, Landing


@takes(Landing)
def command(args: Landing, as_json: AsJson = False) -> int:
    """Move your branch to the tested merge of the ready tasks, close them, and clear their worktrees.

    Tasks that you name are all taken, or none. With no name it leaves a task that has a pull request, and if one fails
    on a base that has moved, it lands the rest and exits with 1. Uncommitted files were judged with the work, so they
    come along. With --push the push comes first, so a rejected one changes nothing. With --pr the tasks and their
    worktrees stay. Merging, signing and hooks are as for `deliver`. A result that the integration has proved is not
    tested again, and --dry-run runs no check and no hook.

    For a task in several repositories, every merge, checkout and remote is tried before any branch moves. If one fails
    even so, as by a remote's own hook, it says what has landed, and the next `land` does the rest.

    It also closes tasks that are already merged, and research, planning and review tasks that have their answer.
    Without `land`, those close after a week.
    """
    with Client() as client:
        landed = client.ask(LAND, args) if as_json else land_aloud(client, args)
    if as_json:
        print_json(to_builtins(landed))
    return 1 if landed.failed else 0
