"""What an execution and a task say of how things went."""

from collections.abc import Iterator
from inspect import getdoc
from typing import get_args

from reference.comments import described, meanings
from reference.markdown import code, table
from reference.structs import field_table
from vivad.agents import readers
from vivad.model import causes, execution, task_result
from vivad.model.accounting import Accounting
from vivad.model.result import Result
from vivad.policy import hold_rules
from vivad.protocol.execution import ExecutionView


def _when(live: bool, at_all: bool = True) -> str:
    return "as it goes" if live else "at the end" if at_all else "no"


def _readers() -> str:
    notes = described(readers, "READERS")
    rows = (
        (code(name), _when(it.live_usage), _when(it.live_cost, it.reports_cost), notes[name])
        for name, it in readers.READERS.items()
    )
    return table(["`reader`", "Tokens", "Its own cost", "Notes"], rows)


def page() -> Iterator[str]:
    results = ((code(it.__struct_config__.tag), code(*it.__struct_fields__), getdoc(it)) for it in get_args(Result))
    yield "# Outcomes"
    yield "## A task's result"
    yield "`task show` gives it as `result`."
    yield meanings("`state`", described(task_result, "State"))
    yield meanings("`held_by`", described(task_result, "Hold"))
    yield "## An execution"
    yield "Its `status` speaks of the process alone."
    yield meanings("`status`", described(execution, "Status"))
    yield meanings("`phase`", described(execution, "Phase"))
    yield "Once it is `done`, it has a `result`."
    yield table(["`kind`", "With", "Meaning"], results)
    yield "Among its other fields are these:"
    yield field_table(ExecutionView, defaults=False, every=False)
    yield "## Failure reasons"
    yield "An error gets its reason from the [catalog of failures](catalogs.md#failures)."
    yield meanings("`failure_reason`", described(causes, "FailureReason"))
    yield meanings("`attention`", described(causes, "Attention"))
    yield "## Holds"
    yield "These reasons put the run's account on hold."
    holds = described(hold_rules, "CAUSES")
    yield table(["`failure_reason`", "The hold lasts"], ((code(name), text) for name, text in holds.items()))
    yield "## Cost"
    yield "An execution's `accounting` tells how it was priced and limited."
    yield field_table(Accounting, defaults=False)
    yield "## What each CLI reports"
    yield "A cost limit is `live` where the figure that prices the run comes as it goes, and otherwise `between_runs`."
    yield _readers()
