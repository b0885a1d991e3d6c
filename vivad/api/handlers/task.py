"""Tasks."""

from pathlib import Path
from typing import Any, Literal

import msgspec

from vivad.api.call import Call
from vivad.api.command import Id, command
from vivad.api.vetting import find_repositories
from vivad.api.views import dispatch_view, execution_view
from vivad.model.execution import UNPRICED, Execution
from vivad.model.options import Arguments, Limit, NewTask
from vivad.model.work import Kind, Task
from vivad.policy.grants import Grants
from vivad.protocol.events import TaskReopened
from vivad.runs.queue import Queue
from vivad.runs.runs import Runs
from vivad.runs.tasks import Tasks
from vivad.store.store import Store
from vivad.system.component import component
from vivad.worktrees.listing import newest_in, place_filters

RUNS_SHOWN = 50


class TaskFilter(Arguments):
    status: Literal["open", "closed"] | None = None
    repo: str | None = None
    project: str | None = None
    workspace: str | None = None
    limit: Limit = 50


@component
class TaskHandlers:
    store: Store
    grants: Grants
    queue: Queue
    runs: Runs
    tasks: Tasks

    @command("task.add", needs="create_task", changes=True, owners_options=frozenset({"project"}))
    async def add(self, call: Call, args: NewTask) -> Task:
        """Create a task without dispatching it. From inside a run it is a subtask of the run's task."""
        repositories = await find_repositories(call, args.repo, args.no_repo)
        return call.commit(lambda: self.task_for(call, args.text, args.kind, repositories, args.project))

    def task_for(self, call: Call, text: str, kind: Kind, repositories: list[Path], project: str | None) -> Task:
        """The owner's new task, or a member's subtask."""
        parentage = self.grants.subtask_of(call.request, call.task(call.own.task_id)) if call.caller else {}
        return self.tasks.open(text, kind, repositories, project, **parentage)

    @command("task.list", needs="anyone")
    def list_(self, call: Call, args: TaskFilter) -> list[Task]:
        """Tasks, newest first."""
        filters = {"status = ?": args.status} | call.within_reach("id")
        filters |= place_filters(self.store, args.project, args.workspace, owner=not call.caller)
        return newest_in(self.store, Task, call.path(args.repo) if args.repo else None, args.limit, filters)

    @command("task.show", needs="anyone")
    def show(self, call: Call, args: Id) -> dict[str, Any]:
        """A task with its runs, and its subtasks with theirs: who asked whom, on which grant, at what cost."""
        return self._tree(call.task(args.id))

    @command("task.close", changes=True)
    def close(self, call: Call, args: Id) -> Task:
        """Close a task, and cancel what is queued for it. Its worktree and branch stay."""
        task = call.task(args.id)
        self.tasks.close(task, "the owner closed it")
        return task

    @command("task.reopen", changes=True)
    def reopen(self, call: Call, args: Id) -> Task:
        """Open a closed task again."""
        task = call.task(args.id)
        if task.status == "closed":
            self.store[Task].update(task, status="open", closed_at=None)
            self.store.journal.append(TaskReopened(), task)
        return task

    def _tree(self, task: Task) -> dict[str, Any]:
        runs = self.store[Execution].newest(RUNS_SHOWN, {"task_id = ?": task.id})
        subtasks = [self._tree(subtask) for subtask in self.store[Task].where("parent_id = ? ORDER BY rowid", task.id)]
        sums = f"SELECT total(cost_usd), total(settled AND {UNPRICED}) FROM executions WHERE task_id = ?"
        cost, unpriced = self.store.execute(sums, task.id).fetchone()
        return msgspec.structs.asdict(task) | {
            "executions": [execution_view(self.store, self.runs.current(run)) for run in reversed(runs)],
            "queued": [dispatch_view(self.store, self.queue, dispatch) for dispatch in self.queue.of_task(task.id)],
            "subtasks": subtasks,
            "cost_usd": round(cost + sum(subtask["cost_usd"] for subtask in subtasks), 8),
            "unpriced_runs": int(unpriced) + sum(subtask["unpriced_runs"] for subtask in subtasks),
        }
