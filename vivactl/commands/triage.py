import msgspec

from vivactl.derive import AsJson, takes
from vivactl.text import print_json
from vivactl.triage.morning import Morning, items
from vivactl.workbench.terminals import require_terminal
from vivad.model.language import english
from vivad.protocol.report import Period


@takes(Period)
def command(args: Period, as_json: AsJson = False) -> int:
    """Go through the morning one task at a time: approve, send back, answer, skip or drop. Then land.

    Questions come first, then held, failed and ready work, then tasks that only answered. Each key takes effect at
    once, and only those that apply are offered. --json changes nothing, and lists the entries with their `choices`. An
    agent's words stand behind a bar, and what looks like a key is masked in the diff. A key that you press before its
    task is on the screen is ignored.

    \b
    - a: approve the commit that you were shown, and pick it if it is a variant
    - b: send it back with a note
    - r: answer its question
    - s: skip it; it is not landed, even if it is ready
    - d: drop it; `task reopen` undoes that
    - v: view the whole diff
    - q: leave the rest

    At the end, l lands what you approved, p pushes it too, and o opens a pull request for each. A task that has changed
    since you approved it is left for you.
    """
    if as_json:
        print_json([msgspec.to_builtins(each.entry) | {"choices": each.choices} for each in items(args.since)])
        return 0
    require_terminal(english("triage, without --json,"))
    from vivactl.triage.terminal import go_through

    return go_through(Morning(args.since))
