"""The end of a run: its outcome, evidence and check."""

import asyncio
from collections.abc import Awaitable, Callable
from functools import partial
from typing import TypeVar

import structlog
from msgspec.structs import replace

from vivad.agents.outcome import Outcome
from vivad.agents.prices import final_accounting
from vivad.agents.questions import question_in
from vivad.model.check import Check
from vivad.model.errors import is_shortage
from vivad.model.execution import Execution
from vivad.model.language import english
from vivad.model.life import Checked, Collected, Exited
from vivad.model.record import stamp
from vivad.model.settings import GRACE
from vivad.model.work import Task
from vivad.runner.refusals import refused_hosts
from vivad.runner.runner import Ending, Gathered, Runner, RunnerFor, workplace_of
from vivad.runner.shell_step import ShellResult
from vivad.runs.checks import Checks
from vivad.runs.output_monitor import OutputMonitor
from vivad.runs.run import Run
from vivad.runs.runs import Runs
from vivad.runs.steps import Steps
from vivad.runs.transitions import note
from vivad.store.checks import check_of
from vivad.store.store import Store
from vivad.system.background import Background
from vivad.system.component import component
from vivad.worktrees.candidates import candidate_of, record_candidate, set_residue_aside, written_by
from vivad.worktrees.links import hand_back
from vivad.worktrees.queries import worktrees_of

T = TypeVar("T")
_UNREAD = Outcome(attention=["outcome_unknown"], detail=english("Its output could not be read."), acted=True)


@component
class Endings:
    store: Store
    background: Background
    steps: Steps
    runner_for: RunnerFor
    checks: Checks
    output_monitor: OutputMonitor
    runs: Runs

    def watch(self, run: Run) -> None:
        self.background.spawn(self._see_out(run, self.runner_for(run.execution.spec)))

    async def _see_out(self, run: Run, runner: Runner) -> None:
        execution = run.execution
        ending = await run.process.wait()
        if not execution.collected:
            note(execution, Exited())
        for ended in self.steps.ended:
            await self._despite_failure(run, partial(ended, run), "run.cleanup_failed", None)
        if not execution.collected:
            read = partial(self.output_monitor.read_outcome, run, ending)
            outcome = await self._despite_failure(run, read, "run.outcome_failed", _UNREAD)
            outputs: list[Gathered] = []
            if execution.writes:
                gather = partial(runner.gather, execution, worktrees_of(self.store, execution.task_id))
                outputs = await self._despite_failure(run, gather, "evidence.failed", outputs)
                fix = partial(self._fix_candidates, execution, outputs)
                outputs = await self._despite_failure(run, fix, "candidate.failed", outputs)
            await self.store.persist(partial(self._record_outcome, execution, ending, outcome, outputs))
        if execution.phase == "checking" and (check := check_of(self.store[Check], execution)):
            unrun = ShellResult("failed", None, check.folder, english("The check could not be started."))
            checking = partial(self.checks.run, check, runner, workplace_of(execution), partial(self.runs.attach, run))
            ran = await self._despite_failure(run, checking, "run.check_failed", unrun)
            await runner.clear_after_check(execution.evidence)
            await self._despite_failure(
                run, partial(set_residue_aside, self.store, execution), "candidate.failed", None
            )
            await self.store.persist(partial(self._record_check, execution, check, ran))

    async def _fix_candidates(self, execution: Execution, outputs: list[Gathered]) -> list[Gathered]:
        commits = {}
        for worktree in written_by(self.store, execution):
            candidate = await candidate_of(self.store, worktree, execution.id)
            await self.store.persist(partial(record_candidate, self.store, worktree, candidate))
            await hand_back(self.store, worktree)
            commits[worktree.path] = candidate.commit if candidate else None
        return [Gathered(*(replace(each, commit=commits.get(each.worktree)) for each in pair)) for pair in outputs]

    def _record_outcome(self, execution: Execution, ending: Ending, outcome: Outcome, outputs: list[Gathered]) -> None:
        verdicts = {each.run.changed for each in outputs}
        self.runs.update(
            execution,
            summary=outcome.summary,
            refused_hosts=refused_hosts(self.store, execution),
            session_id=outcome.session_id,
            usage=outcome.usage,
            cost_usd=outcome.cost_usd,
            accounting=final_accounting(execution, outcome),
            evidence=[each.run for each in outputs],
            changed=True if True in verdicts else False if verdicts == {False} else None,
        )
        if outputs:
            task = self.store[Task].get(execution.task_id)
            wholes = {each.worktree: each for each in (*task.outputs, *(each.whole for each in outputs))}
            self.store[Task].update(task, outputs=list(wholes.values()))
        answered = (
            execution.reader and outcome.finished and not (outcome.failure_reason or execution.stopped_on_request)
        )
        if (
            answered
            and execution.changed is False
            and not execution.question
            and (asked := question_in(outcome.summary or ""))
        ):
            self.runs.ask(execution, asked)
        said = outcome.failure_reason, outcome.detail, outcome.attention
        self.runs.apply(execution, Collected(stamp(ending.at), ending.exit_code, ending.overflowed, *said))

    def _record_check(self, execution: Execution, check: Check, ran: ShellResult) -> None:
        ran = replace(ran, conclusion="stopped") if execution.stopped_on_request else ran
        self.runs.update(execution, refused_hosts=list(dict.fromkeys(execution.refused_hosts + ran.refused_hosts)))
        self.checks.record(check, ran, execution)
        self.runs.apply(execution, Checked(check.shown.failure))

    async def _despite_failure(self, run: Run, step: Callable[[], Awaitable[T]], event: str, fallback: T) -> T:
        """A run must come to an end on record, whichever step fails.

        A shortage is waited out. After a stop that is only until whatever else was stopped has gone.
        """
        seconds = self.store.settings[GRACE] + 2
        while True:
            try:
                return await step()
            except Exception as error:
                seconds -= run.execution.stopped_on_request
                if not is_shortage(error) or seconds < 0:
                    structlog.get_logger().exception(event)
                    return fallback
            await asyncio.sleep(1)
