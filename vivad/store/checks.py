"""Reading checks."""

from vivad.model.check import Check, CheckResult, as_written
from vivad.model.execution import Execution
from vivad.model.language import english
from vivad.store.table import Table


def check_of(checks: Table[Check], run: Execution) -> Check | None:
    return checks.first("execution_id = ?", run.id) if run.options.check else None


def unfinished_rechecks(checks: Table[Check]) -> list[Check]:
    return checks.where("purpose = 'again' AND result IS NULL")


def is_rechecked(checks: Table[Check], task_id: str) -> bool:
    """Right now."""
    return bool(checks.first("task_id = ? AND purpose = 'again' AND result IS NULL", task_id))


def rechecks_of(checks: Table[Check], task_id: str) -> list[Check]:
    """The last few, oldest first. One that was stopped or lost says nothing."""
    telling = "purpose = 'again' AND coalesce(result, '') NOT IN ('stopped', 'lost')"
    return checks.where(f"task_id = ? AND {telling} ORDER BY rowid DESC LIMIT 20", task_id)[::-1]


def shown_check(checks: Table[Check], run: Execution) -> CheckResult | None:
    """Also one that was asked for and has not begun."""
    if check := check_of(checks, run):
        return check.shown
    if run.options.check and "check_failed" in run.attention:
        return CheckResult(
            as_written(run.options.check), False, output_tail=english("It was stopped before the check.")
        )
    return CheckResult(as_written(run.options.check)) if run.options.check else None
