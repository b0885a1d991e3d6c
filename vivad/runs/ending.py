"""The end of a run: its status, outcome, evidence and check."""

import asyncio
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any

import structlog

from viva_supervisor import Ending
from vivad.model.errors import is_shortage
from vivad.model.execution import CHECK_PENDING, CheckResult, Execution, Status
from vivad.model.moments import parse_duration, positive_duration
from vivad.model.record import stamp
from vivad.model.work import Task
from vivad.runner.shell_step import ShellSteps
from vivad.runs.output_monitor import OutputMonitor
from vivad.runs.plan import files_in
from vivad.runs.runs import Run, Runs
from vivad.runs.steps import Steps
from vivad.sandbox.spec import Sandboxes
from vivad.store.settings import Setting
from vivad.store.store import Store
from vivad.system.background import Background
from vivad.system.component import component
from vivad.worktrees.outputs import clear_after_check, gather_outputs, record_outputs

log = structlog.get_logger()
CHECK_TIMEOUT = Setting("check_timeout", str, "30m", "How long a run's check may take.", positive_duration)
_GONE = "Its process is gone and recorded no result, as after a reboot."


@component
class Endings:
    store: Store
    background: Background
    steps: Steps
    output_monitor: OutputMonitor
    runs: Runs
    sandboxes: Sandboxes
    shell_steps: ShellSteps

    def settle(self, execution: Execution) -> None:
        """In the open transaction: nothing more will be learnt about this execution."""
        runs = self.runs
        runs.update(execution, settled=True)
        facts = ("status", "exit_code", "success", "failure_reason", "attention", "summary", "cost_usd", "changed")
        self.store.journal.append("execution.finished", execution, **{name: getattr(execution, name) for name in facts})
        stopped_on_request = execution.status == "stopped" and not (execution.failure_reason or execution.lingered)
        if not execution.success and not stopped_on_request and execution.attention != ["question"]:
            text = f"{execution.verdict}. {execution.detail or ''}".strip()
            if not execution.question:  # whose notice stands
                self.store.notices.post(execution.id, "failure", text, f"vivactl why {execution.id}", execution)
        self.store.after_commit(partial(runs.live.pop, execution.id, None))
        for settled in self.steps.settled:
            try:
                with self.store.transaction():
                    settled(execution)
            except Exception:  # The outcome itself must be recorded all the same.
                if not self.store.db.conn.in_transaction:  # A full disk undid all of it, so it is tried again.
                    raise
                log.exception("run.aftermath_failed", execution=execution.id)

    def watch(self, run: Run) -> None:
        self.background.spawn(self._see_out(run))

    async def _see_out(self, run: Run) -> None:
        execution = run.execution
        ending = await run.process.wait()
        for ended in self.steps.ended:
            await _despite_failure(partial(ended, run), "run.cleanup_failed", None)
        if CHECK_PENDING not in execution.attention:
            unread = {"attention": ["outcome_unknown"], "detail": "Its output could not be read."}
            changes = await _despite_failure(
                partial(self.output_monitor.read_outcome, run, ending), "run.outcome_failed", unread
            )
            outputs = await gather_outputs(self.store, execution)
            await self.store.persist(partial(self._conclude, run, ending, changes, outputs))
        if not execution.settled and execution.check:
            unrun = CheckResult(execution.check.command, False, output_tail="The check could not be started.")
            result = await _despite_failure(
                partial(self._check, run, execution.check.command), "run.check_failed", unrun
            )
            await clear_after_check(execution)
            await self.store.persist(partial(self._record_check, execution, result))

    def _conclude(self, run: Run, ending: Ending, changes: dict[str, Any], outputs: Any) -> None:
        execution = run.execution
        changes = changes | {"attention": list(dict.fromkeys(execution.attention + changes["attention"]))}
        if execution.status == "running":
            changes |= {"status": _status(ending), "finished_at": stamp(ending.at)}
            changes |= {"detail": _GONE} if ending.exit_code is None else {}
        if ending.overflowed:
            detail = "Some of its output was lost: it passed max_output_mb, or could not be written."
            changes |= {"failure_reason": execution.failure_reason or "output_limit", "detail": detail}
        self.runs.update(execution, exit_code=ending.exit_code, **changes)
        record_outputs(self.store, self.store[Task].get(execution.task_id), execution, outputs)
        if execution.check and execution.ended_well:
            self.runs.update(execution, attention=[*execution.attention, CHECK_PENDING])
            self.store.journal.append("check.started", execution, command=execution.check.command)
        else:
            self.settle(execution)

    async def _check(self, run: Run, command: str) -> CheckResult:
        execution, folder = run.execution, run.execution.folder
        if run.cut_short:
            return CheckResult(command, False, output_tail="It was stopped before the check.")
        spec = await self.sandboxes.spec_for(
            execution.work_location,
            execution.checkouts,
            execution.options,
            files=files_in(folder),
            sandboxed=execution.sandbox != "none",
            passed=execution.passed,
            variables=execution.variables | {"VIVA_TASK": execution.task_id, "VIVA_EXECUTION": execution.id},
        )
        timeout = parse_duration(self.store.settings[CHECK_TIMEOUT])
        ran = await self.shell_steps.run(
            folder / "check", command, spec, timeout, partial(setattr, run, "check"), once=True
        )
        return CheckResult(command, ran.passed, ran.exit_code, str(ran.output), ran.tail)

    def _record_check(self, execution: Execution, result: CheckResult) -> None:
        attention = [code for code in execution.attention if code != CHECK_PENDING]
        detail = execution.detail or result.failure
        attention += [] if result.passed else ["check_failed"]
        self.runs.update(execution, check=result, attention=attention, detail=detail)
        self.store.journal.append("check.finished", execution, passed=result.passed, exit_code=result.exit_code)
        self.settle(execution)


def _status(ending: Ending) -> Status:
    return "exited" if ending.exit_code is None else "failed" if ending.exit_code else "completed"


async def _despite_failure(step: Callable[[], Awaitable[Any]], event: str, fallback: Any) -> Any:
    """A run must come to an end on record, whichever step fails."""
    while True:
        try:
            return await step()
        except Exception as error:
            if not is_shortage(error):
                log.exception(event)
                return fallback
        await asyncio.sleep(1)
