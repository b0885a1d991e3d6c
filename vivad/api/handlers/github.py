"""Work in from an issue, and out as a pull request or a merge."""

import re

from vivad.api.call import Call
from vivad.api.command import handles
from vivad.api.vetting import find_repositories
from vivad.delivery.changesets import Changeset, pack
from vivad.delivery.clearance import require_clearance
from vivad.delivery.delivery import Deliveries
from vivad.delivery.hosting import Hosted, hosted_at
from vivad.delivery.issues import Issue, Issues, require_home, task_of
from vivad.delivery.landing import Landings, Way
from vivad.delivery.records import Shipment, delivered_by_task
from vivad.delivery.sending import plan_sending
from vivad.model.errors import VivaError
from vivad.model.execution import Execution
from vivad.model.work import Task
from vivad.policy.defaults import variant_name
from vivad.protocol.command import reply_from
from vivad.protocol.copies import OPEN_ISSUE, READ_ISSUE, IssueToOpen, ReadIssue
from vivad.protocol.github import DELIVER, ISSUE, DeliveredTask, Delivery, FromIssue
from vivad.protocol.task import TaskView
from vivad.store.store import Store
from vivad.system.component import component
from vivad.terminals.interactive import Interactive
from vivad.worktrees.results import look_at

_ISSUE = re.compile(r"(?:#|(?P<url>https://[^/]+/[^/]+/[^/]+)/issues/)?(?P<number>[0-9]{1,9})/?(?:[#?].*)?")


@component
class GithubHandlers:
    store: Store
    environ: dict[str, str]
    deliveries: Deliveries
    interactive: Interactive
    issues: Issues
    landings: Landings

    @handles(ISSUE)
    async def issue(self, call: Call, args: FromIssue) -> TaskView:
        return await self._open(call, args, await self._read(call, args))

    @handles(READ_ISSUE)
    async def read_issue(self, call: Call, args: FromIssue) -> ReadIssue:
        it = await self._read(call, args)
        return ReadIssue(it.hosted.host, it.hosted.owner, it.hosted.repo, it.number, it.title, it.thread)

    @handles(OPEN_ISSUE)
    async def open_issue(self, call: Call, args: IssueToOpen) -> TaskView:
        it = args.issue
        found = Issue(Hosted(it.host, it.owner, it.repo), it.number, it.title, it.thread)
        return await self._open(call, args.asked, found)

    async def _read(self, call: Call, args: FromIssue) -> Issue:
        match = _ISSUE.fullmatch(args.issue.strip())
        if not match:
            raise VivaError("INVALID", f"{args.issue[:80]!r} is not an issue", "Give its number, or its URL.")
        repositories = await find_repositories(call, args.repo, False)
        hosted = await hosted_at(match["url"] or "") or await require_home(repositories[0])
        return await self.issues.fetch(hosted, int(match["number"]))

    async def _open(self, call: Call, args: FromIssue, found: Issue) -> TaskView:
        repositories, hosted = await find_repositories(call, args.repo, False), found.hosted

        def commit() -> TaskView:
            earlier = task_of(self.store, hosted, found.number)
            if earlier and self.store[Task].get(earlier).status == "open":
                hint = f"Use `vivactl dispatch --task {earlier}`, or close that task first."
                raise VivaError("CONFLICT", f"{hosted.name}#{found.number} already has the open task {earlier}", hint)
            return reply_from(TaskView, self.issues.open_task(found, args.text, args.kind, repositories, args.project))

        return call.commit(commit)

    @handles(DELIVER)
    async def deliver(self, call: Call, args: Delivery) -> DeliveredTask | list[DeliveredTask]:
        variants = self.variants_meant(call, args)
        await self.interactive.end_idle(variants)
        async with self.deliveries.turn:
            shipments = await self.deliveries.earlier(call.key)
            shipments = shipments or await self.deliveries.carry_out(
                call.key, await self._plan(variants, args), call.actor
            )
        results = delivered_by_task(shipments)
        if failure := next((each.failure for each in shipments if each.failure), None):
            if not results:
                raise failure.error
            done = ", ".join(it.url or (id if args.more else it.repository) for id in results for it in results[id])
            hint = f"{failure.hint} Delivering again does the rest."
            raise VivaError(failure.code, f"{done} is delivered, but {failure.message}", hint)
        tasks = map(self.store[Task].get, variants)
        replies = [DeliveredTask(task.id, task.status, task.github, results[task.id]) for task in tasks]
        return call.commit(lambda: replies if args.more else replies[0])

    def variants_meant(self, call: Call, args: Delivery) -> dict[str, str | None]:
        """By task."""
        _check_options(args)
        variants: dict[str, str | None] = {}
        for subject in map(call.subject, [args.id, *args.more]):
            id, own = (
                (subject.task_id, subject.options.variant) if isinstance(subject, Execution) else (subject.id, None)
            )
            variants[id] = variant_name(args.variant) if args.variant else own
        return variants

    async def cleared(self, variants: dict[str, str | None], args: Delivery) -> list[Changeset]:
        changesets = []
        for task_id, variant in variants.items():
            await look_at(self.store, task_id)
            changesets += await pack(self.store, task_id, variant, args.into, args.uncommitted)
        for each in changesets:
            await require_clearance(self.store, each, merging=args.merge)
        return changesets

    async def _plan(self, variants: dict[str, str | None], args: Delivery) -> list[Shipment]:
        changesets = await self.cleared(variants, args)
        if args.merge:
            return await self.landings.plan_all(changesets, Way.of(args))
        return [await plan_sending(self.store, self.environ, each, args) for each in changesets]


def _check_options(args: Delivery) -> None:
    if args.merge + args.no_pr + args.draft > 1:
        raise VivaError("USAGE", "--merge, --no-pr and --draft exclude each other", "Give one of them.")
    if args.follow and (args.merge or args.no_pr):
        raise VivaError("USAGE", "--follow needs a pull request", "Leave --merge and --no-pr out.")
    if args.branch is not None and (args.merge or args.more):
        raise VivaError("USAGE", "--as names the branch that one task is pushed to", "Give one task, and no --merge.")
    if args.message and not (args.merge or args.squash or args.uncommitted == "include"):
        raise VivaError("USAGE", "--message is for a commit that Viva makes", "Add --squash or --merge.")
