import msgspec

from vivactl.derive import AsJson, takes
from vivactl.text import print_json
from vivactl.triage.morning import Morning, items
from vivactl.workbench.terminals import require_terminal
from vivad.protocol.report import Period


@takes(Period)
def command(args: Period, as_json: AsJson = False) -> int:
    """Go through the morning one task at a time: approve, send back, answer, skip or drop. Then land."""
    if as_json:
        print_json([msgspec.to_builtins(each.entry) | {"choices": each.choices} for each in items(args.since)])
        return 0
    require_terminal("triage, without --json,")
    from vivactl.triage.terminal import go_through

    return go_through(Morning(args.since))
