from typing import Annotated, Any

import typer

from vivactl.client import Record, call
from vivactl.declare import executions, shown
from vivactl.text import details, say

Part = Annotated[str | None, typer.Option(help='Left out, it stays; "" clears it.')]


def _print(engaged: Record) -> None:
    parts = ("domain", "project_id", "counterpart", "activity")
    details({name.removesuffix("_id").capitalize(): engaged[name] or "any" for name in parts})
    for entry in engaged["knowledge"]:
        say(f"\n[{entry['id']}] {entry['title']}", "bold")
        say(entry["body"] + "…" * entry["cut"])
    for skill in engaged["skills"]:
        say(f"\n[{skill['id']}] Skill {skill['name']}: {skill['path']}/SKILL.md")


@shown(_print)
def command(
    domain: Part = None,
    project: Part = None,
    counterpart: Part = None,
    activity: Part = None,
    execution: Annotated[str | None, typer.Option(help="For the owner: which run.", autocompletion=executions)] = None,
) -> Any:
    """Change what a run is engaged in, and print the knowledge and skills that fit it now."""
    parts = {"domain": domain, "project": project, "counterpart": counterpart, "activity": activity}
    return call("engage", execution=execution, **parts)
