"""Running a task's check again."""

from pathlib import Path

from vivad.api.call import Call
from vivad.api.command import handles
from vivad.delivery.integration.integration import Integration
from vivad.model.check import Check, command_in, way_to_top
from vivad.model.errors import VivaError
from vivad.model.execution import Execution
from vivad.model.language import english
from vivad.model.work import Task
from vivad.protocol.check import CHECK, CHECK_WAIT, AwaitedCheck, Recheck, Rechecked
from vivad.protocol.command import reply_from
from vivad.runs.queue import Queue
from vivad.runs.rechecks import Rechecks
from vivad.store.repositories import repository_at
from vivad.store.store import Store
from vivad.store.task_facts import deciding_runs
from vivad.system.component import component
from vivad.worktrees.results import look_at, result_of
from vivad.worktrees.worktrees import chosen_worktrees


@component
class CheckHandlers:
    store: Store
    integration: Integration
    queue: Queue
    rechecks: Rechecks

    @handles(CHECK)
    async def check(self, call: Call, args: Recheck) -> Rechecked:
        await look_at(self.store, call.task(args.id).id)
        return call.commit(lambda: self._view(self._begin(call.task(args.id), args.variant)))

    @handles(CHECK_WAIT)
    async def wait(self, call: Call, args: AwaitedCheck) -> Rechecked:
        checks = self.store[Check]
        if not ((check := checks.find_id(args.id)) and check.repeats):
            raise VivaError("NOT_FOUND", f"there is no check {args.id[:80]!r}", "Begin one: `vivactl check TASK`.")
        await self.store.until(lambda: checks.get(args.id).result, args.seconds)
        return self._view(checks.get(args.id))

    def _begin(self, task: Task, variant: str | None) -> Check:
        if task.status == "closed":
            raise VivaError(
                "CONFLICT", english(f"task {task.id} is closed"), english(f"First `vivactl task reopen {task.id}`.")
            )
        if self.queue.is_busy(task.id):
            raise VivaError(
                "CONFLICT",
                english(f"task {task.id} is still at work"),
                english(f"Wait for it: `vivactl wait {task.id}`."),
            )
        worktrees = chosen_worktrees(self.store, task.id, variant)
        variant = worktrees[0].variant if worktrees else None
        runs = [run for run in deciding_runs(self.store, task.id) if run.options.variant == variant]
        writer = next(reversed([run for run in runs if run.writes] or runs), None)
        readable = all(each.candidate for each in worktrees) and bool(worktrees) == task.has_worktree
        if not (writer and readable and Path(writer.work_location.path).is_dir()):
            raise VivaError(
                "CONFLICT", english(f"task {task.id} has no work to check"), english(f"See `vivactl why {task.id}`.")
            )
        if not (command := self._command(task, writer)):
            raise VivaError(
                "INVALID",
                english(f"task {task.id} has no check"),
                english("Set one with `vivactl repo set --check CMD`."),
            )
        for repository in task.repositories:
            self.integration.doubt_failures(repository)
        commit = next((each.candidate.commit for each in worktrees if each.candidate), None)
        return self.rechecks.add(writer, command, commit)

    def _command(self, task: Task, writer: Execution) -> str | None:
        """Its own, or else the repository's as it is now."""
        repository = repository_at(self.store, task.repositories[0]) if len(task.repositories) == 1 else None
        if writer.spec.own_check or repository is None:
            return writer.options.check
        return repository.check and command_in(way_to_top(writer.work_location.dir), repository.check)

    def _view(self, check: Check) -> Rechecked:
        variant = self.store[Execution].get(check.repeats or "").options.variant
        ids = {"id": check.id, "task_id": check.task_id, "commit": check.commit}
        result = result_of(self.store, check.task_id, variant)
        return reply_from(Rechecked, check.shown, **ids, conclusion=check.result, result=result)
