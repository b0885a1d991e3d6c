"""Tasks."""

from vivad.api import queries
from vivad.api.call import Call
from vivad.api.command import handles
from vivad.api.origins import origin_of
from vivad.api.requests import RunRequests
from vivad.api.vetting import find_repositories, place_of
from vivad.api.views import dispatch_view, execution_view
from vivad.delivery.integration.timing import IntegrationTiming
from vivad.model.errors import VivaError
from vivad.model.language import english
from vivad.model.work import Task
from vivad.protocol.command import OneTask, SomeTasks, reply_from
from vivad.protocol.events import TaskReopened
from vivad.protocol.task import (
    ADD,
    CLOSE,
    EDIT,
    LIST,
    REOPEN,
    SHOW,
    NewTask,
    ShownTask,
    TaskEdit,
    TaskFilter,
    TaskTree,
    TaskView,
)
from vivad.runs.attachments import Attachments
from vivad.runs.queries import newest_of_task
from vivad.runs.queue import Queue
from vivad.runs.runs import Runs
from vivad.runs.tasks import Tasks
from vivad.store.store import Store
from vivad.system.component import component
from vivad.worktrees.listing import base_lines
from vivad.worktrees.results import look_at, result_of
from vivad.worktrees.review_lines import review_lines, rounds_words

RUNS_SHOWN = 50


@component
class TaskHandlers:
    store: Store
    attachments: Attachments
    requests: RunRequests
    queue: Queue
    runs: Runs
    tasks: Tasks
    integration_timing: IntegrationTiming

    @handles(ADD)
    async def add(self, call: Call, args: NewTask) -> TaskView:
        repositories = await find_repositories(call, args.repo, args.no_repo)
        origin = await origin_of(call, args.repo, args.no_repo)
        copies = self.attachments.copy([call.path(path) for path in args.attach])

        def add() -> TaskView:
            task = self.requests.new_task(call, args.text, args.kind, repositories, args.project, origin)
            self.attachments.add(task, copies)
            return reply_from(TaskView, task)

        return call.commit(add)

    @handles(EDIT)
    def edit(self, call: Call, args: TaskEdit) -> TaskView:
        if args == TaskEdit(args.id):
            raise VivaError("USAGE", "there is nothing to change", "Give a new text, --title, --attach or --detach.")
        task = call.task(args.id)
        self.tasks.edit(task, args.text, args.title)
        for name in args.detach:
            self.attachments.remove(task, name)
        self.attachments.add(task, self.attachments.copy([call.path(path) for path in args.attach]))
        return reply_from(TaskView, task)

    @handles(LIST)
    def list_(self, call: Call, args: TaskFilter) -> list[TaskView]:
        found = queries.tasks(self.store, call.run, place_of(call, args), args.status, args.limit)
        return [reply_from(TaskView, task) for task in found]

    @handles(SHOW)
    async def show(self, call: Call, args: ShownTask) -> TaskTree:
        if not args.recorded:
            await look_at(self.store, call.task(args.id).id)
            await self.integration_timing.refresh(call.task(args.id).id)
        return self._tree(call.task(args.id))

    @handles(CLOSE)
    def close(self, call: Call, args: SomeTasks) -> TaskView | list[TaskView]:
        tasks = {task.id: task for task in map(call.task, [args.id, *args.more])}
        for task in tasks.values():
            self.tasks.close(task, english("the owner closed it"))
        views = [reply_from(TaskView, task) for task in tasks.values()]
        return views if args.more else views[0]

    @handles(REOPEN)
    def reopen(self, call: Call, args: OneTask) -> TaskView:
        task = call.task(args.id)
        if task.status == "closed":
            self.store[Task].update(task, status="open", closed_at=None)
            self.store.journal.append(TaskReopened(), task)
            self.store.note_standing(task.id)
        return reply_from(TaskView, task)

    def _tree(self, task: Task) -> TaskTree:
        store, runs = self.store, newest_of_task(self.store, task.id, RUNS_SHOWN)
        subtasks = [self._tree(subtask) for subtask in queries.subtasks(store, task.id)]
        result = result_of(store, task.id)
        cost, unpriced = queries.cost_of(store, task.id)
        return reply_from(
            TaskTree,
            task,
            result=result,
            attachments=[str(path) for path in self.attachments.paths(task)],
            rounds=rounds_words(store, [run for run in reversed(runs) if run.options.variant == result.variant]),
            base=base_lines(store, task.id),
            reviews=review_lines(store, task.id, result.variant),
            executions=[execution_view(store, self.runs.current(run)) for run in reversed(runs)],
            queued=[dispatch_view(store, self.queue, dispatch) for dispatch in self.queue.of_task(task.id)],
            subtasks=subtasks,
            cost_usd=round(cost + sum(subtask.cost_usd for subtask in subtasks), 8),
            unpriced_runs=unpriced + sum(subtask.unpriced_runs for subtask in subtasks),
        )
