"""Tells the owner of a task that has come to rest held. It belongs in a transaction, after any round is queued."""

from vivad.agents.members import ResolvedMember
from vivad.delivery.clearance import why_held
from vivad.model.execution import Dispatch, RunSpec
from vivad.model.language import english
from vivad.model.notice import NextStep, Notice, held_subject
from vivad.model.places import Worktree
from vivad.model.settings import INTEGRATION
from vivad.model.task_result import Hold, TaskResult
from vivad.model.work import Task
from vivad.store.store import Store
from vivad.store.task_facts import reviews_of
from vivad.system.component import component
from vivad.worktrees.queries import latest_worktrees
from vivad.worktrees.results import result_of


@component
class HeldNotices:
    store: Store

    def accept(self, dispatch: Dispatch, assignee: ResolvedMember) -> RunSpec:
        """Work that is sent back needs nobody meanwhile. If it ends held again, that is news."""
        if dispatch.mode == "write":
            self._withdraw(self.store[Task].get(dispatch.task_id))
        return dispatch.spec

    def reconsider(self, task_id: str) -> None:
        """It may be called at any time. Each kind of hold is told once, even if its notice was dismissed."""
        store, task = self.store, self.store[Task].get(task_id)
        result = result_of(store, task_id) if task.has_worktree and task.status == "open" else None
        if result and result.state == "working":
            return
        worktrees = [it for it in latest_worktrees(store, task_id) if it.variant == result.variant] if result else []
        if not (result and (holds := self._to_tell(task, result, worktrees))):
            self._withdraw(task)
            return
        why = why_held(store, worktrees[0], holds, worktrees[0].base_ref)
        text, subject = english(f"task {task_id} is held: {why}"), held_subject(task_id)
        if set(holds) - set(task.holds_told):
            store[Task].update(task, holds_told=sorted({*holds, *task.holds_told}))
            store.notices.post(subject, "held", text, NextStep("why", task_id), task)
        else:
            store.notices.reword(subject, text)

    def _to_tell(self, task: Task, result: TaskResult, worktrees: list[Worktree]) -> list[Hold]:
        untold: set[Hold] = {"earlier_task"}  # which has a notice of its own
        judged = any(each.current_proof and each.current_proof.outcome == "conflict" for each in worktrees)
        if not judged and self.store.settings[INTEGRATION]:  # It is only forecast, and a round may yet follow.
            untold.add("conflict")
        last = reviews_of(self.store, task.id, result.variant)[-1:] if result.review == "missing" else []
        if any(self.store[Notice].find_id(run.id) for run in last):  # its failure or its question says so
            untold.add("review")
        return [hold for hold in result.held_by if hold not in untold]

    def _withdraw(self, task: Task) -> None:
        if task.holds_told:
            self.store[Task].update(task, holds_told=[])
            self.store.notices.clear(held_subject(task.id))
