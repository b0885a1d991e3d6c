"""Viva's own evidence of what a run did."""

from pathlib import Path
from typing import Any

import msgspec

from vivad.dispatch.runs import Runs
from vivad.model.execution import Execution
from vivad.model.work import Task
from vivad.repos.evidence import gather
from vivad.viva import Viva


async def gather_outputs(viva: Viva, execution: Execution) -> list[dict[str, Any]]:
    """It never raises."""
    return [
        msgspec.to_builtins(await gather(Path(c.repository), Path(c.worktree), c.branch, c.head))
        for c in execution.checkouts
        if execution.writes and c.worktree and c.branch and c.head
    ]


def record_outputs(viva: Viva, task: Task, execution: Execution, outputs: list[dict[str, Any]]) -> None:
    """In the transaction that records how the run ended."""
    if outputs:
        viva[Runs].update(execution, evidence=outputs, changed=any(output["changed"] for output in outputs))
        viva.store[Task].update(task, outputs=outputs)
