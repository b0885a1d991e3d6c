from typing import Annotated, Any

import typer

from vivactl.client import Record
from vivactl.declare import MaybeRunId, shown, usage
from vivactl.executions import print_execution, print_executions, succeeded, wait_for
from vivactl.text import say


def _print(result: Record) -> None:
    if "count" not in result:
        return print_execution(result)
    say(f"All done. Runs: {result['count']}{'' if result['success'] else ', and not all succeeded'}.")
    for each in result["did_not_run"]:
        say(f"Task {each['task_id']} did not run: {each['reason']}", "red")
    return print_executions(result["executions"]) if result["executions"] else None


@shown(_print, succeeded)
def command(
    id: MaybeRunId = None,
    all: Annotated[
        bool,
        typer.Option(
            "--all", help="Until nothing runs or can start. It judges all runs since the daemon was last idle."
        ),
    ] = False,
) -> Any:
    """Wait for work to end. Exits 0 only if what it waited for succeeded."""
    if all == (id is not None):
        raise usage("give an id, or --all")
    answer = wait_for(id)
    return answer.get("execution", answer)
