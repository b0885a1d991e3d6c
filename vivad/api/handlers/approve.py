"""The owner's word that held work may go."""

from vivad.api.call import Call
from vivad.api.command import handles
from vivad.model.errors import VivaError
from vivad.model.language import english
from vivad.model.places import Worktree
from vivad.model.work import Task
from vivad.protocol.approve import APPROVE, Approval, Approved
from vivad.protocol.events import TaskApproved
from vivad.store.store import Store
from vivad.system.component import component
from vivad.worktrees.results import look_at, result_of
from vivad.worktrees.worktrees import chosen_worktrees


@component
class ApproveHandlers:
    store: Store

    @handles(APPROVE)
    async def approve(self, call: Call, args: Approval) -> list[Approved]:
        """All of them or none."""
        tasks = list({task.id: task for task in map(call.task, args.ids)}.values())
        shown = {task.id: self._commits(task, args.variant) for task in tasks}
        for task in tasks:
            await look_at(self.store, task.id)
        return call.commit(lambda: [self._approve(task, args, shown[task.id]) for task in tasks])

    def _commits(self, task: Task, variant: str | None) -> list[str]:
        return [each.candidate.commit for each in self._changed(task, variant) if each.candidate]

    def _changed(self, task: Task, variant: str | None) -> list[Worktree]:
        return [each for each in chosen_worktrees(self.store, task.id, variant) if each.has_work]

    def _approve(self, task: Task, args: Approval, shown: list[str]) -> Approved:
        worktrees, commits = self._changed(task, args.variant), self._commits(task, args.variant)
        variant = worktrees[0].variant if worktrees else args.variant
        if result_of(self.store, task.id, variant).state == "working":
            raise VivaError(
                "CONFLICT",
                english(f"task {task.id} is still at work"),
                english(f"Wait for it: `vivactl wait {task.id}`."),
            )
        if not commits:
            raise VivaError(
                "CONFLICT",
                english(f"task {task.id} has no work to approve"),
                english(f"See `vivactl task show {task.id}`."),
            )
        meant = all(any(each.startswith(given) for each in commits) for given in (args.commit or "", *args.shown))
        if (shown and shown != commits) or not meant:
            hint = english(f"See `vivactl task show {task.id}` and `vivactl diff {task.id}`, then approve it again.")
            raise VivaError("CONFLICT", english(f"task {task.id} has changed, and is now at {commits[0][:10]}"), hint)
        lifted = []
        for worktree, commit in zip(worktrees, commits, strict=True):
            flags = [flag for flag in worktree.candidate.flags if flag.holds] if worktree.candidate else []
            lifted += flags
            if not worktree.is_approved:
                self.store[Worktree].update(worktree, approved=commit)
                self.store.journal.append(TaskApproved(worktree.repository, commit, flags), task)
                for step in self.store.on_candidate:
                    step(worktree)
        return Approved(task.id, task.title, commits, lifted, result_of(self.store, task.id, variant))
