from msgspec import to_builtins

from vivactl.client import Client
from vivactl.derive import AsJson, takes
from vivactl.landing import land_aloud
from vivactl.text import print_json
from vivad.protocol.land import LAND, Landing


@takes(Landing)
def command(args: Landing, as_json: AsJson = False) -> int:
    """Move your branch to the tested merge of the ready tasks, close them, and clear their worktrees."""
    with Client() as client:
        landed = client.ask(LAND, args) if as_json else land_aloud(client, args)
    if as_json:
        print_json(to_builtins(landed))
    return 1 if landed.failed else 0
