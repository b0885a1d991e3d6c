"""Carries out deliveries. Each step can be taken again, so the next daemon finishes what this one began."""

import asyncio
import shutil
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import msgspec

from vivad.delivery import queries
from vivad.delivery.advancing import advance_branch, require_room
from vivad.delivery.cleaning import Cleaner
from vivad.delivery.gh import GitHub
from vivad.delivery.pulls import publish
from vivad.delivery.pushing import push, require_pushable
from vivad.delivery.records import Failure, Part, Shipment, tied_to
from vivad.delivery.variants import pick_variant
from vivad.model.errors import VivaError, is_shortage
from vivad.model.home import Home
from vivad.model.language import english
from vivad.model.notice import NextStep
from vivad.model.places import Worktree
from vivad.model.record import stamp
from vivad.model.team import OWNER, Actor
from vivad.model.work import GitHubLink, Task
from vivad.policy.dependencies import Dependencies
from vivad.protocol.events import TaskDelivered
from vivad.runs.queue import Queue
from vivad.runs.tasks import Tasks
from vivad.store.store import Store
from vivad.system.background import Background
from vivad.system.component import component
from vivad.worktrees.queries import worktrees_of
from vivad.worktrees.results import look_at

_KEPT_SECONDS = 24 * 3600  # as long as a request can be repeated


@component
class Deliveries:
    store: Store
    home: Home
    environ: dict[str, str]
    background: Background
    cleaner: Cleaner
    dependencies: Dependencies
    queue: Queue
    tasks: Tasks

    def __post_init__(self) -> None:
        self.turn = asyncio.Lock()  # two at once could open two pull requests, or merge onto a tip that has moved
        self.on_record: list[Callable[[Shipment], None]] = []  # in the transaction that records it as delivered

    def take_up(self) -> None:
        if queries.unfinished_shipments(self.store):
            self.background.spawn(self._take_up())

    async def _take_up(self) -> None:
        async with self.turn:
            await self.finish_earlier()

    async def earlier(self, request: str) -> list[Shipment]:
        """What this request has delivered already, if it is a repeat. Call it in the `turn`, before planning."""
        await self.finish_earlier()
        return queries.shipments_of(self.store, request)

    async def finish_earlier(self) -> None:
        for shipment in queries.unfinished_shipments(self.store):
            await self._finish(shipment)
            if shipment.failure and not shipment.machine:  # Whoever asked for it may be gone.
                await self.store.persist(partial(self._tell, shipment, shipment.failure))

    async def carry_out(self, request: str, shipments: list[Shipment], asked_by: Actor = OWNER) -> list[Shipment]:
        """In the `turn`. Each comes back `done` or `untold`, or `failed` with its `failure`."""
        table = self.store[Shipment]
        with self.store.transaction():
            queries.forget_shipments(self.store, stamp(time.time() - _KEPT_SECONDS))
            for shipment in shipments:
                shipment.id, shipment.request, shipment.at = table.new_id(), request, stamp()
                for part in shipment.parts:
                    part.asked_by = asked_by
                table.insert(shipment)
        for shipment in (each for each in shipments if not each.failure):
            await self._finish(shipment)
        return shipments

    async def _finish(self, shipment: Shipment) -> None:
        def update(**changes: object) -> None:
            self.store[Shipment].update(shipment, **changes)

        folder = self.home.path / "deliveries" / shipment.id
        try:
            if shipment.state == "planned":
                await self._require_readiness(shipment)
                await self.store.persist(partial(update, state="begun"))
            if shipment.state == "begun":
                await self._ship(shipment, folder)
            if shipment.machine:
                await self.store.persist(partial(update, state="untold", parts=shipment.parts))
            elif shipment.state in ("begun", "shipped"):
                await self.store.persist(partial(self._record, shipment))
        except (VivaError, OSError) as error:
            if is_shortage(error):  # It stays on record, and the next delivery or daemon finishes it.
                raise
            cause = error if isinstance(error, VivaError) else VivaError("UNAVAILABLE", str(error), "Deliver again.")
            failure = Failure(cause.code, cause.message, cause.hint)
            await self.store.persist(partial(update, state="failed", failure=failure))
        if shipment.state == "delivered":
            for part in shipment.parts if shipment.advance else []:
                await self._tidy(part, shipment.clears)
            await self.store.persist(partial(update, state="done", parts=shipment.parts))
        shutil.rmtree(folder, ignore_errors=True)

    async def _require_readiness(self, shipment: Shipment) -> None:
        """In every repository that its tasks have work for: no part goes while another is known to fail."""
        together = tied_to(shipment, queries.shipments_of(self.store, shipment.request))
        if failure := next((each.failure for each in together if each.failure), None):
            raise failure.error
        waiting = [each for each in together if each.state == "planned"]
        for each in waiting if len(waiting) == len(together) > 1 else []:
            if each.push:
                await require_pushable(Path(each.repository), each.push)
        for each in waiting:  # last, since a remote may be slow to answer
            if each.advance:
                await require_room(Path(each.repository), each.advance, self.home.path)

    async def _ship(self, shipment: Shipment, folder: Path) -> None:
        """The push comes first, since it is the step that others can refuse and nobody can take back."""
        repository, first = Path(shipment.repository), shipment.parts[0].result
        if shipment.push:
            await push(self.store, repository, shipment.push, folder / "push")
        if shipment.pull:
            if not shipment.machine:
                await self.store.persist(partial(self._link, shipment.parts[0]))
            try:
                pull, first.opened = await publish(GitHub(shipment.pull.hosted, self.environ), shipment.pull)
            except VivaError as error:
                raise VivaError(error.code, f"{first.branch} is pushed, but {error.message}", error.hint) from None
            first.repo, first.pr, first.url = shipment.pull.hosted.name, pull.number, pull.html_url
        if shipment.advance:
            try:
                await advance_branch(repository, shipment.advance, self.home.path, folder / "merge")
            except VivaError as error:
                if not shipment.push:
                    raise
                first.notes.append(english(f"It is pushed, but {error.message}. Run `git pull` there."))

    def _record(self, shipment: Shipment) -> None:
        with self.store.transaction(shipment.parts[0].asked_by):
            for step in self.on_record:
                step(shipment)
            self.store[Shipment].update(shipment, state="delivered", parts=shipment.parts)
            for part in shipment.parts:
                own = [
                    each for each in queries.shipments_of(self.store, shipment.request) if part.task_id in each.task_ids
                ]
                if not shipment.advance and own[0].id == shipment.id:  # The task keeps its first repository's.
                    self._link(part)
                task = self.store[Task].get(part.task_id)
                self.store.journal.append(TaskDelivered(msgspec.to_builtins([part.result])), task)
                self.store.notices.clear(_subject(task.id))
                if shipment.advance and all(each.state in ("delivered", "done") for each in own):
                    self._conclude(task, part)

    def _link(self, part: Part) -> None:
        task, result = self.store[Task].get(part.task_id), part.result
        link = task.github or GitHubLink()
        pr = result.pr or (link.pr if link.branch == result.branch else None)
        self.store[Task].update(task, github=GitHubLink(link.repo or result.repo, link.issue, result.branch, pr))

    def _conclude(self, task: Task, part: Part) -> None:
        worktree = self.store[Worktree].get(part.worktree_id)
        if part.variant and not worktree.given_up:  # so that work which waits for the task goes on from this one
            pick_variant(self.store, self.dependencies, task, part.variant)
        if self.queue.is_busy(task.id) or (worktree.candidate and worktree.candidate.commit != part.candidate):
            part.result.notes.append(english("The task stays open, since it was worked on meanwhile."))
        else:
            self.tasks.close(task, english(f"merged into {part.result.merged_into}"))

    async def _tidy(self, part: Part, clears: bool) -> None:
        await look_at(self.store, part.task_id)
        if clears and self.store[Task].get(part.task_id).status == "closed":
            part.result.notes += await self.clear(part.task_id, part.variant)

    async def clear(self, task_id: str, variant: str | None) -> list[str]:
        """Remove a merged task's worktrees, and say which were kept. Those of other variants are not touched."""
        cleaned = [
            await self.cleaner.clean(each) for each in worktrees_of(self.store, task_id) if each.variant == variant
        ]
        return [english(f"{each.path} is kept: {each.reason}.") for each in cleaned if not each.removed]

    def _tell(self, shipment: Shipment, failure: Failure) -> None:
        for task_id in shipment.task_ids:
            text = english(f"The delivery of {task_id} was interrupted, and could not be finished: {failure.message}")
            step = NextStep(advice=failure.hint)
            self.store.notices.post(_subject(task_id), "delivery", text, step, self.store[Task].get(task_id))


def _subject(task_id: str) -> str:
    return f"delivery-{task_id}"
