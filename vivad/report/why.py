"""Why a task or an execution stands as it does, and what to do next."""

import re
import signal

from vivad.model.check import Check
from vivad.model.execution import Dispatch, Execution
from vivad.model.hosts import allow_command
from vivad.model.language import english
from vivad.model.notice import Notice
from vivad.model.record import local_time
from vivad.model.result import Cancelled
from vivad.model.work import Task
from vivad.protocol.events import TaskClosed
from vivad.protocol.why import ASKS, Answer
from vivad.report import queries
from vivad.report.trials import quoting, with_standing
from vivad.runner.refusals import refused_hosts
from vivad.runs.queue import Queue
from vivad.runs.runs import Runs
from vivad.store.checks import shown_check
from vivad.store.store import Store
from vivad.system.component import component
from vivad.worktrees.queries import latest_worktrees, write_runs
from vivad.worktrees.results import result_of
from vivad.worktrees.worktrees import standing_worktrees

# By a code of `failure_reason` or `attention`: what it means, and the next step.
_OWN_SANDBOX_OFF = english(
    "Turn that one off: `swift build --disable-sandbox`, `xcodebuild -IDEPackageSupportDisableManifestSandbox=1`, "
    "Chrome's `--no-sandbox`, or `sandbox.enabled` in the project's Claude Code settings."
)
_CODES = {
    "rate_limited": (
        english("Its account reached a usage limit."),
        english("Once the limit resets: vivactl continue {id}"),
    ),
    "overloaded": (english("The service was overloaded."), english("Once it has recovered: vivactl continue {id}")),
    "context_full": (
        english("Its session outgrew the model's context."),
        english("Split the task or shorten its brief, or go on in a fresh session: vivactl continue {id}"),
    ),
    "auth_failed": (
        english("The CLI's login was refused."),
        english("Log in to {tool} again, then: vivactl continue {id}"),
    ),
    "model_unavailable": (
        english("The model was not available."),
        english("Check the engine: vivactl catalog engines"),
    ),
    "network_unreachable": (
        english("It could not reach its model."),
        english("Once the network is back: vivactl continue {id}"),
    ),
    "timeout": (english("It ran past its time limit."), english("Let it go on: vivactl continue {id}")),
    "stalled": (english("It printed nothing for too long."), english("Let it go on: vivactl continue {id}")),
    "over_budget": (english("It reached its limit of cost."), english("Let it go on: vivactl continue {id}")),
    "agent_error": (english("The agent reported an error."), english("Try again: vivactl continue {id}")),
    "permission_denied": (
        english("The agent was denied something that it tried."),
        english("Dispatch it again with the access it needs."),
    ),
    "model_substituted": (
        english("The CLI used another model than the engine's."),
        english("Check the engine: vivactl catalog engines"),
    ),
    "check_failed": (
        english("Its check failed."),
        english('Have it fixed: vivactl continue {id} "Make the check pass"'),
    ),
    "out_of_memory": (
        english("It passed its limit of memory or processes."),
        english("Dispatch it again with a higher --memory."),
    ),
    "not_returned": (
        english("Its work did not arrive from its machine."),
        english("Have it put right: vivactl continue {id}"),
    ),
    "output_limit": (english("It wrote too much output."), english("Check the disk, or raise max_output_mb.")),
    "question": (ASKS, english('Answer: vivactl continue {id} "ANSWER"')),
}
# By a pattern in the queue's reason, whose group fills the gap.
_WAITS = {
    r"^after task (\w+)": english("See how that stands: vivactl why {what}"),
    r"^(x\w+) is writing": english("Wait for that run: vivactl wait {what}"),
    r"^(?:waiting for the pool|offered to)": english("See what each machine can take: vivactl pool status"),
    r"^the last firing, task (\w+)": english("It starts after that task: vivactl why {what}"),
    r"^the trigger (.+) is paused": "vivactl trigger resume {what}",
    r"limit of unmerged results": english("Land one of them, or give it up: vivactl task close TASK"),
    r"^not before": english("Wait, or take it off the queue: vivactl stop {task}"),
    r"^account (.+) is on hold after a failed login": english(
        "Log in to its CLI again, or: vivactl account resume {what}"
    ),
    r"^account (.+?)(?: \(.*\))? is on hold": english("Wait, or try it now: vivactl account resume {what}"),
    r"waiting for the network": english("Check the network. It starts by itself once that is back."),
    r"daily cost limit|daily_max_cost": english("Change the limit: vivactl config set daily_max_cost USD"),
    r"waiting for memory": english(
        "It starts as other runs end. Or leave less free: vivactl config set min_free_memory SIZE"
    ),
    r"disk is nearly full": english("Free some space: vivactl worktree clean --artifacts"),
    r"queue is paused": "vivactl queue resume",
    r"max_running": english("Wait, or allow more at once: vivactl config set max_running N"),
    r"working hours": english("Wait, or lift them: vivactl config set working_hours none"),
    r"at its limit": english("Wait, or raise the limit: vivactl config get"),
}


@component
class Explanations:
    store: Store
    queue: Queue
    runs: Runs

    def why_execution(self, run: Execution) -> Answer:
        answer = self._how_it_stands(run)
        if refused := refused_hosts(self.store, run):
            repository = next((each.repository for each in run.checkouts), None)
            answer.details.append(english(f"It was refused {', '.join(refused)}."))
            answer.next.insert(
                0, english(f"If it should reach that: {allow_command(refused, repository, run.task_id)}")
            )
        if run.sandbox.startswith("seatbelt") and "sandbox_apply" in f"{run.summary} {run.detail}":
            answer.details.append(
                english("A program in it started a sandbox of its own, and macOS does not nest them.")
            )
            answer.next.insert(0, _OWN_SANDBOX_OFF)
        return answer

    def _how_it_stands(self, run: Execution) -> Answer:
        read = english(f"Read its output: vivactl logs {run.id}")
        if not run.settled:
            doing = (
                english("It is running.")
                if run.status == "running"
                else english("It has ended, and its result is being checked.")
            )
            began = english(f"It began {local_time(run.started_at)}{f', on {run.machine}' if run.machine else ''}.")
            if run.silent_since:
                why = english(
                    f"It is out of reach: {run.machine} has not answered since {local_time(run.silent_since)}."
                )
                then = english(
                    f"It {'is stopped' if run.stop else 'goes on there, and its result arrives'} "
                    "when that machine is back."
                )
                move = english(
                    f"To go on without it: vivactl pool give-up {run.id}; vivactl continue {run.id} --on here"
                )
                details = [began, then]
                return Answer(run.id, "execution", why, details, ["vivactl pool status", move])
            return Answer(run.id, "execution", doing, [began], [read])
        unchecked = ["check_failed"] if isinstance(run.result, Cancelled) else []  # by the stop, and not by the work
        codes = [_CODES[code] for code in run.causes if code in _CODES and code not in unchecked]
        details = [*filter(None, [run.detail, run.question, _last_words(self.store, run)])]
        remedies = [step.format(id=run.id, tool=run.tool) for _, step in codes]
        remedies = self._overtaken(run) or remedies or [english(f"Go on with the work: vivactl continue {run.id}")]
        steps = [] if run.success else [read, *remedies]
        if run.changed:
            steps.append(english(f"See its changes: vivactl diff {run.id if run.options.variant else run.task_id}"))
        return Answer(run.id, "execution", " ".join(meaning for meaning, _ in codes) or _ending(run), details, steps)

    def _overtaken(self, run: Execution) -> list[str]:
        """The next step where `continue` would be refused, or would do the work twice."""
        if later := queries.continuation_of(self.store, run):
            return [english(f"Another run went on with it: vivactl why {later.id}")]
        if any(queued.continues == run.id for queued in self.queue.of_task(run.task_id)):
            return [english(f"Another run is queued to go on with it: vivactl why {run.task_id}")]
        return [_reopen(run.task_id)] if self.store[Task].get(run.task_id).closed_at else []

    def why_task(self, task: Task) -> Answer:
        queued, running = self.queue.of_task(task.id), [run.execution for run in self.runs.of_task(task.id)]
        again = _reopen(task.id) if task.closed_at else f"vivactl dispatch --task {task.id} --to MEMBER"
        if queued:
            answer = self._why_queued(queued)
            answer.details += [english(f"Meanwhile {run.id} is running.") for run in running]
        elif task.problem and not running and not result_of(self.store, task.id).execution_id:
            hint = notice.hint if (notice := self.store[Notice].find_id(task.id)) else None
            answer = Answer(
                task.id, "task", english(f"It did not start: {task.problem}"), [], [*filter(None, [hint]), again]
            )
        elif running:
            answer = self._told_by(running[-1], english("current"))
        elif latest := self.runs.latest(task.id):
            answer = self._why_ended(task, latest)
        else:
            answer = Answer(task.id, "task", english("Nobody has been asked to do it."), [], [again])
        if task.closed_at:
            for event in queries.last_closing(self.store, task.id):
                answer.details.append(
                    english(f"It was closed {local_time(event.at)}: {event.decode(TaskClosed).reason}.")
                )
        return answer

    def _why_ended(self, task: Task, latest: Execution) -> Answer:
        if len(variants := {each.variant for each in standing_worktrees(latest_worktrees(self.store, task.id))}) > 1:
            runs = (run for name in sorted(variants, key=str) for run in write_runs(self.store, task.id, name, last=1))
            ends = [english(f"{run.options.variant}: {run.verdict}, in {run.id}.") for run in runs]
            return Answer(
                task.id,
                "task",
                english("None of its variants is picked."),
                ends,
                [f"vivactl variants compare {task.id}"],
            )
        result = result_of(self.store, task.id)
        run = self.store[Execution].get(result.execution_id or latest.id)
        answer = self._told_by(
            run, english("latest" if run.id == latest.id else "last write" if run.writes else "asking")
        )
        answer.details += [english(f"Its latest run, {latest.id}, is {latest.verdict}.")] * (run.id != latest.id)
        worktrees = [each for each in latest_worktrees(self.store, task.id) if each.variant == result.variant]
        answer = answer if task.closed_at else with_standing(self.store, answer, result, worktrees)
        answer.details.append(english(f"The task's result: {result.state.replace('_', ' ')}."))
        return answer

    def _told_by(self, run: Execution, which: str) -> Answer:
        answer = self.why_execution(run)
        return Answer(
            run.task_id,
            "task",
            answer.why,
            [*answer.details, english(f"That is its {which} run, {run.id}.")],
            answer.next,
        )

    def _why_queued(self, queued: list[Dispatch]) -> Answer:
        id, (reason, *others) = queued[0].task_id, map(self.queue.why, queued)
        fitting = ((step, found.groups()) for words, step in _WAITS.items() if (found := re.search(words, reason)))
        step, gaps = next(fitting, ("vivactl wait {task}", ()))
        details = [english(f"Also queued: {other}.") for other in others]
        return Answer(
            id, "task", english(f"It is queued: {reason}."), details, [step.format(what="".join(gaps), task=id)]
        )


def _reopen(task_id: str) -> str:
    return english(f"Its task is closed. To go on with it: vivactl task reopen {task_id}")


def _ending(run: Execution) -> str:
    if run.success:
        return english(f"It succeeded{', and changed nothing' * (run.changed is False)}.")
    if isinstance(run.result, Cancelled):
        return english(f"It was stopped by {'you' if run.result.by == 'owner' else run.result.by}.")
    if run.status == "failed" and not run.failure_reason:
        killer = next((each.name for each in signal.Signals if each + 128 == run.exit_code), None)
        return english(
            f"Its process failed with exit code {run.exit_code}{f', which stands for {killer}' if killer else ''}."
        )
    return english(f"It ended as {run.verdict}.")


def _last_words(store: Store, run: Execution) -> str | None:
    if (check := shown_check(store[Check], run)) and check.passed is False:
        return check.output_tail and quoting(english("The check's last lines:"), check.output_tail)
    return quoting(english("Its last words:"), run.summary) if run.summary and not run.success else None
