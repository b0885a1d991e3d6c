"""`--after`: work that waits for other tasks to succeed."""

from functools import partial
from pathlib import Path

from vivad.agents.members import ResolvedMember
from vivad.knowledge.private_text import PrivateTextFilter
from vivad.model.dependency import UNFINISHED, cycle, obstacle
from vivad.model.errors import VivaError
from vivad.model.execution import Dispatch, Execution, RunSpec
from vivad.model.language import english
from vivad.model.markdown import quoted
from vivad.model.work import Task
from vivad.runs.brief import SUMMARY_LENGTH
from vivad.runs.lookup import Lookup
from vivad.runs.plan import Plan
from vivad.runs.queue import Queue
from vivad.runs.runs import Runs
from vivad.store.store import Store
from vivad.store.task_facts import queued_for
from vivad.system.component import component
from vivad.worktrees.queries import latest_worktrees, worktrees_of
from vivad.worktrees.results import result_of
from vivad.worktrees.worktrees import choose, standing_worktrees

AFTER_LIMIT = 100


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

    def reconsider_after(self, run: Execution) -> None:
        for task_id in {run.task_id, run.subject}:
            self.reconsider(task_id)

    def dependants(self, task_id: str) -> list[str]:
        return [each.task_id for each in self.queue.all() if task_id in each.options.after]

    def dead_end(self, dispatch: Dispatch) -> str | None:
        """Why it cannot start, if nothing that runs or waits can change that."""
        for task_id in dispatch.options.after:
            if (why := self._known_obstacle(task_id)) not in (None, UNFINISHED):
                return english(f"after task {task_id}, {why}")
        return None

    def only_dead_ends(self) -> bool:
        """Nothing runs, and all that is queued waits, directly or down a chain, for what only the owner can mend."""
        queue = self.queue
        if self.runs.live or queue.starting:
            return False
        stuck = {each.task_id for each in queue.waiting if self.why_wait(each)}
        return all(self.why_wait(each) or (each.spec.reviews and each.task_id in stuck) for each in queue.waiting)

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
        found = [Lookup(self.store, self.runs, asker).subject(each) for each in options.after]
        after = list(dict.fromkeys(each.id if isinstance(each, Task) else each.task_id for each in found))
        # Nothing waits for a new task, so a long chain is not walked again for each link.
        awaited_by = self._awaited_by if self.dependants(dispatch.task_id) else lambda _: []
        if circle := cycle(dispatch.task_id, after, awaited_by):
            raise VivaError("CONFLICT", f"that would be a cycle: {' after '.join(circle)}", "Leave one --after out.")
        for own in worktrees_of(self.store, dispatch.task_id) if dispatch.writes else []:
            if own.variant == options.variant and (late := [id for id in after if id not in own.after]):
                raise VivaError(
                    "CONFLICT",
                    f"task {own.task_id} already has a worktree, which did not start from task {late[0]}",
                    f"Start a new task with --after {own.task_id} --after {late[0]}.",
                )
        return dispatch.spec.with_options(after=after)

    def _awaited_by(self, task_id: str) -> list[str]:
        return [id for each in queued_for(self.store, task_id) for id in each.options.after]

    def why_wait(self, dispatch: Dispatch) -> str | None:
        for task_id in dispatch.options.after:
            if why := self._known_obstacle(task_id):
                return english(f"after task {task_id}, {why}")
        return None

    def _known_obstacle(self, task_id: str) -> str | None:
        if task_id not in self._obstacles:
            self._obstacles[task_id] = self._obstacle(task_id)
        return self._obstacles[task_id]

    def _obstacle(self, task_id: str) -> str | None:
        result, worktrees = result_of(self.store, task_id), latest_worktrees(self.store, task_id)
        run = self.store[Execution].get(result.execution_id) if result.execution_id else None
        return obstacle(
            task_id,
            result,
            busy=bool(result.state == "working" or self.runs.of_task(task_id) or queued_for(self.store, task_id)),
            unpicked=len({each.variant for each in standing_worktrees(worktrees)}) > 1,
            cause=run.verdict if run else self.store[Task].get(task_id).problem,
        )

    async def brief(self, plan: Plan) -> None:
        accounts = []
        for task_id in plan.dispatch.options.after:
            worktrees = choose(latest_worktrees(self.store, task_id), task_id)
            lines = [f"### Task {task_id}: {_subject(self.store[Task].get(task_id))}"]
            if (id := result_of(self.store, task_id).execution_id) and (run := self.store[Execution].get(id)).summary:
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
