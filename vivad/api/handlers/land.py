"""`land`."""

import time

from vivad.api.call import Call
from vivad.api.command import handles
from vivad.delivery.answered import AnsweredTasks
from vivad.delivery.changesets import Changeset, pack
from vivad.delivery.clearance import require_clearance
from vivad.delivery.delivery import Deliveries
from vivad.delivery.landing import Landings, Way, preview, preview_notes
from vivad.delivery.queries import open_with_worktrees
from vivad.delivery.records import Shipment, delivered_by_task
from vivad.delivery.sending import plan_sending
from vivad.model.errors import VivaError
from vivad.model.language import english
from vivad.model.work import Task
from vivad.protocol.github import Delivered, Delivery
from vivad.protocol.land import LAND, ClosedTask, Landed, LandedTask, Landing, LeftTask
from vivad.runs.queue import Queue
from vivad.runs.tasks import Tasks
from vivad.store.store import Store
from vivad.system.component import component
from vivad.terminals.interactive import Interactive
from vivad.worktrees.queries import worktrees_of
from vivad.worktrees.results import fresh_result_of, result_of
from vivad.worktrees.worktrees import standing_worktrees


@component
class LandHandlers:
    store: Store
    environ: dict[str, str]
    answered: AnsweredTasks
    deliveries: Deliveries
    interactive: Interactive
    landings: Landings
    queue: Queue
    tasks: Tasks

    @handles(LAND)
    async def land(self, call: Call, args: Landing) -> Landed:
        check_landing(args)
        named = list(dict.fromkeys(call.task(each).id for each in args.ids))
        reply = Landed(args.dry_run, [], [], [], [])
        await self.interactive.end_idle([] if args.dry_run else named)
        async with self.deliveries.turn:
            shipments = await self.deliveries.earlier(call.key)
            changesets = await self.choose(named, args, reply, {id for each in shipments for id in each.task_ids})
            if args.dry_run:
                await self._preview(changesets, args, reply)
                return reply
            planned = await self._plan(changesets, args, reply)
            shipments += await self.deliveries.carry_out(call.key, planned, call.actor)
            self.tell(shipments, reply)
            reply.closed = [each for each in reply.closed if await self.close(call, each)]
            return call.commit(lambda: reply)

    async def choose(self, named: list[str], args: Landing, reply: Landed, dealt_with: set[str]) -> list[Changeset]:
        """A task that the owner names is taken or refused. By default, one that cannot be taken is left."""
        answered = [task.id for task in self.answered.before(time.time())]
        changesets = []
        for id in named or [*open_with_worktrees(self.store), *answered]:
            if id in dealt_with or (args.among is not None and id not in args.among):
                continue
            result, task = await fresh_result_of(self.store, id), self.store[Task].get(id)
            if id in answered or result.state == "merged":
                reply.closed.append(ClosedTask(id, task.title, "answered" if id in answered else "merged"))
            elif (
                named
                or args.approved
                or result.state in ("ready", "held")
                or (result.state == "failed" and result.commit)
            ):
                try:
                    changesets += await self._take(task, args)
                except VivaError as error:
                    if named:
                        raise
                    reply.left.append(self.left(id, error))
        return changesets

    async def _take(self, task: Task, args: Landing) -> list[Changeset]:
        variants = [each.variant for each in standing_worktrees(worktrees_of(self.store, task.id)) if each.variant]
        if len(set(variants)) > 1:
            message = english(f"task {task.id} has several variants: {', '.join(dict.fromkeys(variants))}")
            raise VivaError("INVALID", message, english(f"Choose one with `vivactl variants pick {task.id} NAME`."))
        adopted = task.origin and task.origin.adopted  # Its uncommitted files may be the owner's own notes.
        changesets = await pack(self.store, task.id, None, None, "leave" if adopted else "include")
        for each in changesets:
            if args.approved and each.commit != each.worktree.approved:
                hint = english(f"See `vivactl diff {task.id}`, then `vivactl land {task.id}`.")
                raise VivaError("CONFLICT", english(f"task {task.id} has changed since you approved it"), hint)
            if args.shown is not None and each.commit not in args.shown:
                hint = english("Look at it again, then land it.")
                raise VivaError("CONFLICT", english(f"task {task.id} has changed since it was shown to you"), hint)
            await require_clearance(self.store, each, merging=True)
        if not (args.ids or args.pr) and task.github and task.github.pr:
            hint = english(f"Merge that, or land it here with `vivactl land {task.id}`.")
            raise VivaError("CONFLICT", english(f"task {task.id} has the pull request #{task.github.pr}"), hint)
        return changesets

    async def _preview(self, changesets: list[Changeset], args: Landing, reply: Landed) -> None:
        found: dict[str, list[Delivered]] = {}
        failed: dict[str, VivaError] = {}
        for each in changesets:
            try:
                notes = preview_notes(self.store, each, merging=not args.pr)
                found.setdefault(each.task.id, []).append(await preview(each, notes, args))
            except VivaError as error:
                if args.ids:
                    raise
                failed[each.task.id] = error
        reply.landed = [self._landed(id, results) for id, results in found.items() if id not in failed]
        reply.failed = [self.left(id, error) for id, error in failed.items()]

    async def _plan(self, changesets: list[Changeset], args: Landing, reply: Landed) -> list[Shipment]:
        way = Way.of(args)
        if args.pr:
            shipments, stopped = await self._plan_pulls(changesets, args)
        elif args.ids:
            return await self.landings.plan_all(changesets, way)
        else:
            shipments, stopped = await self.landings.plan_most(changesets, way)
        reply.failed += [self.left(id, error) for id, error in stopped.items()]
        return shipments

    async def _plan_pulls(
        self, changesets: list[Changeset], args: Landing
    ) -> tuple[list[Shipment], dict[str, VivaError]]:
        shipments, stopped = [], {}
        for each in changesets:
            asked = Delivery(each.task.id, squash=args.squash, message=args.message, no_verify=args.no_verify)
            try:
                shipments.append(await plan_sending(self.store, self.environ, each, asked))
            except VivaError as error:
                if args.ids:
                    raise
                stopped[each.task.id] = error
        return [each for each in shipments if not each.task_ids & stopped.keys()], stopped

    def tell(self, shipments: list[Shipment], reply: Landed) -> None:
        reply.landed = [self._landed(id, results) for id, results in delivered_by_task(shipments).items()]
        failed = {part.task_id: each.failure.error for each in shipments if each.failure for part in each.parts}
        reply.failed += [self.left(id, error) for id, error in failed.items()]
        partly = {task.task_id: ", ".join(each.repository for each in task.deliveries) for task in reply.landed}
        for each in reply.failed:
            if where := partly.get(each.task_id):
                each.reason = english(f"only its work in {where} is landed. For the rest, {each.reason}")
                each.hint += english(" Landing again does the rest.")

    async def close(self, call: Call, closing: ClosedTask) -> bool:
        """Unless it was taken up again during the checks."""
        task, result = self.store[Task].get(closing.task_id), result_of(self.store, closing.task_id)
        if result.state not in ("merged", "nothing") or self.queue.is_busy(task.id):
            return False
        with self.store.transaction(call.actor):
            self.tasks.close(task, english(f"it was {'merged' if closing.because == 'merged' else 'answered'}"))
        closing.notes = await self.deliveries.clear(task.id, result.variant)
        return True

    def _landed(self, task_id: str, results: list[Delivered]) -> LandedTask:
        task = self.store[Task].get(task_id)
        return LandedTask(task.id, task.title, task.status, results)

    def left(self, task_id: str, error: VivaError) -> LeftTask:
        return LeftTask(task_id, self.store.task_title(task_id), error.message, error.hint)


def check_landing(args: Landing) -> None:
    if args.push and args.pr:
        raise VivaError("USAGE", "--push and --pr exclude each other", "Give one of them.")
