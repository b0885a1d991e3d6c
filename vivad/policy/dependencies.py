"""`--after`: work that waits for other tasks to succeed."""

import json
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from vivad.agents.members import ResolvedMember
from vivad.api.call import Call
from vivad.knowledge.private_text import PrivateTextFilter
from vivad.model.errors import VivaError
from vivad.model.execution import Dispatch, Execution, RunSpec
from vivad.model.markdown import quoted
from vivad.model.places import Worktree
from vivad.model.work import Task, worktree_key
from vivad.runs.brief import SUMMARY_LENGTH
from vivad.runs.plan import Plan
from vivad.runs.queue import Queue
from vivad.runs.runs import Runs
from vivad.store.store import Store
from vivad.system.component import component
from vivad.worktrees.worktrees import choose, latest_worktrees, worktrees_of

AFTER_LIMIT = 100
_UNFINISHED = "which has not finished"


@component
class Dependencies:
    store: Store
    queue: Queue
    runs: Runs

    def __post_init__(self) -> None:
        self._obstacles: dict[str, str | None] = {}  # by the task waited for; the queue asks very often

    def reconsider(self, task_id: str) -> None:
        """In the transaction that changes how a task stands."""
        self.store.after_commit(partial(self._obstacles.pop, task_id, None))
        self.store.after_commit(self.queue.wake)

    def dependants(self, task_id: str) -> list[str]:
        return [each.task_id for each in self.queue.all() if task_id in each.options.after]

    def dead_end(self, dispatch: Dispatch) -> str | None:
        """Why it cannot start, if nothing that runs or waits can change that."""
        for task_id in dispatch.options.after:
            if (obstacle := self._known_obstacle(task_id)) not in (None, _UNFINISHED):
                return f"after task {task_id}, {obstacle}"
        return None

    def only_dead_ends(self) -> bool:
        """Nothing runs, and all that is queued waits, directly or down a chain, for what only the owner can mend."""
        queue = self.queue
        return not (self.runs.live or queue.starting) and all(map(self.why_wait, queue.waiting))

    def resolve(self, dispatch: Dispatch, assignee: ResolvedMember) -> RunSpec:
        options = dispatch.options
        if dispatch.task_id in self._obstacles:
            self.reconsider(dispatch.task_id)
        if not options.after:
            return dispatch.spec
        if dispatch.continues:  # A worktree already holds those results. A reader goes back to where it was.
            if self.store[Task].get(dispatch.task_id).has_worktree:
                return dispatch.spec.with_options(after=[])
            return dispatch.spec
        if len(options.after) > AFTER_LIMIT:
            raise VivaError("TOO_LARGE", f"--after takes {AFTER_LIMIT} tasks at most", "Merge them in stages.")
        asker = self.store[Execution].get(dispatch.request.id) if dispatch.request.kind == "worker" else None
        found = [Call(self.store, self.runs, asker).subject(each) for each in options.after]
        after = list(dict.fromkeys(each.id if isinstance(each, Task) else each.task_id for each in found))
        self._refuse_cycle(dispatch.task_id, after)
        for own in worktrees_of(self.store, dispatch.task_id) if dispatch.writes else []:
            if own.variant == options.variant and (late := [id for id in after if id not in own.after]):
                raise VivaError(
                    "CONFLICT",
                    f"task {own.task_id} already has a worktree, which did not start from task {late[0]}",
                    f"Start a new task with --after {own.task_id} --after {late[0]}.",
                )
        return dispatch.spec.with_options(after=after)

    def _refuse_cycle(self, task_id: str, after: list[str]) -> None:
        reached_from, pending = dict.fromkeys(after, task_id), list(after)
        # Nothing waits for a new task, so a long chain is not walked again for each link.
        awaited_itself = bool(self.dependants(task_id))
        while awaited_itself and pending and task_id not in reached_from:
            waiter = pending.pop()
            for awaited in self._awaited_by(waiter):
                if awaited not in reached_from:
                    reached_from[awaited] = waiter
                    pending.append(awaited)
        if task_id in reached_from:
            cycle = [task_id, reached_from[task_id]]
            while cycle[-1] != task_id:
                cycle.append(reached_from[cycle[-1]])
            chain = " after ".join(reversed(cycle))
            raise VivaError("CONFLICT", f"that would be a cycle: {chain}", "Leave one --after out.")

    def _awaited_by(self, task_id: str) -> Iterator[str]:
        rows = self.store.execute("SELECT json_extract(options, '$.after') FROM queue WHERE task_id = ?", task_id)
        for (after,) in rows.fetchall():
            yield from json.loads(after or "[]")

    def why_wait(self, dispatch: Dispatch) -> str | None:
        for task_id in dispatch.options.after:
            if obstacle := self._known_obstacle(task_id):
                return f"after task {task_id}, {obstacle}"
        return None

    def _known_obstacle(self, task_id: str) -> str | None:
        if task_id not in self._obstacles:
            self._obstacles[task_id] = self._obstacle(task_id)
        return self._obstacles[task_id]

    def _obstacle(self, task_id: str) -> str | None:
        if self.runs.of_task(task_id) or self.store.value("SELECT 1 FROM queue WHERE task_id = ?", task_id):
            return _UNFINISHED
        try:
            worktrees = choose(latest_worktrees(self.store, task_id), task_id)
        except VivaError:
            return f"of which you must pick a variant: vivactl variants compare {task_id}"
        problem = self.store.value("SELECT problem FROM tasks WHERE id = ?", task_id)
        decisive = self._decisive(task_id, worktrees)
        if decisive is None:
            return f"which did not run: {problem}" if problem else "which has not been dispatched"
        if decisive.success:
            return None
        return f"which did not succeed: {decisive.verdict}; see vivactl why {decisive.id}"

    def _decisive(self, task_id: str, worktrees: list[Worktree]) -> Execution | None:
        """The last run that wrote the result. A later review does not turn its failure into a success."""
        if not worktrees:
            return self.runs.latest(task_id)
        writes = worktree_key(task_id, worktrees[0].variant)
        last = "task_id = ? ORDER BY writes IS ? DESC, rowid DESC"
        return self.store[Execution].first(last, task_id, writes)

    async def brief(self, plan: Plan) -> None:
        accounts = []
        for task_id in plan.dispatch.options.after:
            worktrees = choose(latest_worktrees(self.store, task_id), task_id)
            lines = [f"### Task {task_id}: {_subject(self.store[Task].get(task_id))}"]
            if (run := self._decisive(task_id, worktrees)) and run.summary:
                summary = await PrivateTextFilter(self.store, plan.execution).page(run.summary)
                lines.append(quoted(summary[:SUMMARY_LENGTH]))
            for each in worktrees:
                if plan.task.has_worktree and each.repository in plan.task.repositories:
                    lines.append("Your branch starts from its result.")
                elif not each.removed_at:
                    lines.append(f"You can read its result in {each.path}, on the branch {each.branch}.")
                    plan.readable.append(Path(each.path))
            accounts.append("\n\n".join(lines))
        if accounts:
            plan.sections.append("## Work that this builds on\n\n" + "\n\n".join(accounts))


def _subject(task: Task) -> str:
    """A stranger may have written an issue's title, so it is left out."""
    return f"GitHub issue {task.github.repo}#{task.github.issue}" if task.github and task.github.issue else task.title
