"""Reading checks."""

from vivad.model.check import Check, CheckResult
from vivad.model.execution import Execution
from vivad.store.table import Table


def check_of(checks: Table[Check], run: Execution) -> Check | None:
    return checks.first("execution_id = ?", run.id) if run.options.check else None


def shown_check(checks: Table[Check], run: Execution) -> CheckResult | None:
    """Also one that was asked for and has not begun."""
    if check := check_of(checks, run):
        return check.shown
    if run.options.check and "check_failed" in run.attention:
        return CheckResult(run.options.check, False, output_tail="It was stopped before the check.")
    return CheckResult(run.options.check) if run.options.check else None
