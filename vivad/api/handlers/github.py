"""Work in from an issue, and out as a pull request or a merge."""

import re

import msgspec

from vivad.api.call import Call
from vivad.api.command import handles
from vivad.api.vetting import find_repositories
from vivad.delivery.changesets import pack
from vivad.delivery.delivery import Deliveries
from vivad.delivery.hosting import hosted_at
from vivad.delivery.issues import Issues, require_home, task_of
from vivad.delivery.variants import pick_variant
from vivad.model.errors import VivaError
from vivad.model.execution import Execution
from vivad.model.places import Worktree
from vivad.model.work import GitHubLink, Task, worktree_key
from vivad.policy.defaults import variant_name
from vivad.policy.dependencies import Dependencies
from vivad.protocol.command import reply_from
from vivad.protocol.events import TaskDelivered
from vivad.protocol.github import DELIVER, ISSUE, Delivered, DeliveredTask, Delivery, FromIssue
from vivad.protocol.task import TaskView
from vivad.runs.queue import Queue
from vivad.runs.tasks import Tasks
from vivad.store.store import Store
from vivad.system.component import component
from vivad.worktrees.queries import write_runs
from vivad.worktrees.worktrees import chosen_worktrees

_ISSUE = re.compile(r"(?:#|(?P<url>https://[^/]+/[^/]+/[^/]+)/issues/)?(?P<number>[0-9]{1,9})/?(?:[#?].*)?")


@component
class GithubHandlers:
    store: Store
    deliveries: Deliveries
    issues: Issues
    queue: Queue
    tasks: Tasks
    dependencies: Dependencies

    @handles(ISSUE)
    async def issue(self, call: Call, args: FromIssue) -> TaskView:
        match = _ISSUE.fullmatch(args.issue.strip())
        if not match:
            raise VivaError("INVALID", f"{args.issue[:80]!r} is not an issue", "Give its number, or its URL.")
        repositories = await find_repositories(call, args.repo, False)
        hosted = await hosted_at(match["url"] or "") or await require_home(repositories[0])
        found = await self.issues.fetch(hosted, int(match["number"]))

        def commit() -> TaskView:
            earlier = task_of(self.store, hosted, found.number)
            if earlier and self.store[Task].get(earlier).status == "open":
                hint = f"Use `vivactl dispatch --task {earlier}`, or close that task first."
                raise VivaError("CONFLICT", f"{hosted.name}#{found.number} already has the open task {earlier}", hint)
            return reply_from(TaskView, self.issues.open_task(found, args.text, args.kind, repositories, args.project))

        return call.commit(commit)

    @handles(DELIVER)
    async def deliver(self, call: Call, args: Delivery) -> DeliveredTask:
        if args.merge + args.no_pr + args.draft > 1:
            raise VivaError("USAGE", "--merge, --no-pr and --draft exclude each other", "Give one of them.")
        deliveries, subject = self.deliveries, call.subject(args.id)
        own = subject.options.variant if isinstance(subject, Execution) else None
        variant = variant_name(args.variant) if args.variant else own
        async with deliveries.turn:
            task = self.store[Task].get(subject.task_id if isinstance(subject, Execution) else subject.id)
            worktrees = chosen_worktrees(self.store, task.id, variant)
            writers = self._writers(task, worktrees)
            changesets = await pack(worktrees, args.into, args.uncommitted)
            results: list[Delivered] = []
            sending = (await deliveries.send(task, each, writers, args) for each in changesets)
            try:
                async for result in deliveries.merge(task, changesets, writers) if args.merge else sending:
                    results.append(result)
            except VivaError as error:
                if not results:
                    raise
                await self.store.persist(lambda: self._record(task.id, results))
                done = ", ".join(result.url or result.repository for result in results)
                hint = f"{error.hint} Delivering again does the rest."
                raise VivaError(error.code, f"{done} is delivered, but {error.message}", hint) from None
            return call.commit(lambda: self._conclude(task.id, results, worktrees[0].variant))

    def _writers(self, task: Task, worktrees: list[Worktree]) -> list[Execution]:
        writes = worktree_key(task.id, worktrees[0].variant) if worktrees else None
        writers = write_runs(self.store, task.id, worktrees[0].variant, last=30) if worktrees else []
        if any(each.writes and each.writes == writes for each in self.queue.of_task(task.id)) or (
            writers and not writers[-1].settled
        ):
            raise VivaError("CONFLICT", f"task {task.id} is still being worked on", f"First `vivactl wait {task.id}`.")
        if not writers:
            hint = "Only a run in write mode makes one, and `vivactl worktree clean` removes it."
            raise VivaError("CONFLICT", f"task {task.id} has no branch to deliver", hint)
        return writers

    def _record(self, task_id: str, results: list[Delivered]) -> Task:
        task, first = self.store[Task].get(task_id), results[0]
        if first.pushed_to:
            link = task.github or GitHubLink()
            pr = first.pr or (link.pr if link.branch == first.branch else None)
            self.store[Task].update(task, github=GitHubLink(link.repo or first.repo, link.issue, first.branch, pr))
        self.store.journal.append(TaskDelivered(msgspec.to_builtins(results)), task)
        return task

    def _conclude(self, task_id: str, results: list[Delivered], variant: str | None) -> DeliveredTask:
        into = results[0].merged_into
        task = self._record(task_id, results)
        if into and variant:  # so that work which waits for the task goes on from this one
            pick_variant(self.store, self.dependencies, task, variant)
        if into and not self.queue.is_busy(task_id):
            self.tasks.close(task, f"merged into {into}")
        return DeliveredTask(task_id, task.status, task.github, results)
