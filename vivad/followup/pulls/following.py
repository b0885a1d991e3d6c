"""Watches the pull requests that the owner delivered with `--follow`, and has the member deal with what comes up."""

import asyncio
from collections import defaultdict
from contextlib import suppress
from functools import partial

import structlog

from vivad.delivery.ci import jobs_of
from vivad.delivery.delivery import Deliveries
from vivad.delivery.gh import Answer, GitHub, Outage
from vivad.delivery.posts import PullState
from vivad.delivery.records import Shipment
from vivad.delivery.variants import pick_variant
from vivad.followup.orders import StandingOrders
from vivad.followup.pulls import queries
from vivad.followup.pulls.news import News, news_on
from vivad.followup.pulls.records import Follow
from vivad.followup.pulls.updating import allowed_changeset, plan_update
from vivad.followup.queries import last_writer
from vivad.model.errors import VivaError
from vivad.model.execution import Execution
from vivad.model.language import english
from vivad.model.moments import parse_duration
from vivad.model.notice import NextStep
from vivad.model.places import Worktree
from vivad.model.record import random_id
from vivad.model.settings import FOLLOW_INTERVAL, PAUSED
from vivad.model.work import Task
from vivad.policy.dependencies import Dependencies
from vivad.protocol.events import FollowBegun, FollowEnded
from vivad.runs.queue import Queue
from vivad.runs.tasks import Tasks
from vivad.store.store import Store
from vivad.system.background import Background
from vivad.system.component import component
from vivad.worktrees.results import look_at


@component
class Following:
    store: Store
    environ: dict[str, str]
    background: Background
    deliveries: Deliveries
    dependencies: Dependencies
    orders: StandingOrders
    queue: Queue
    tasks: Tasks

    def __post_init__(self) -> None:
        self._known: dict[str, dict[str, Answer]] = defaultdict(dict)
        self._woken = asyncio.Event()
        self._watching: asyncio.Task[None] | None = None

    def wake(self) -> None:
        self._woken.set()
        if (not self._watching or self._watching.done()) and queries.active_follows(self.store):
            self._watching = self.background.spawn(self._watch())

    def note_run(self, run: Execution) -> None:
        if self._watching and queries.follows_of(self.store, run.task_id):
            self.store.after_commit(self.wake)

    def note_close(self, task: Task) -> None:
        for follow in queries.follows_of(self.store, task.id):
            self._end(follow, "its task was closed")

    def note_delivery(self, shipment: Shipment) -> None:
        """In the transaction that records it. Each delivery of the owner's gives the order anew, or ends it."""
        table = self.store[Follow]
        for part in shipment.parts:
            known, result = table.find_id(part.worktree_id), part.result
            follow = None
            if part.follow and shipment.push and shipment.pull and result.pr:
                follow = Follow(
                    id=part.worktree_id,
                    task_id=part.task_id,
                    variant=part.variant,
                    asked=part.follow,
                    hosted=shipment.pull.hosted,
                    number=result.pr,
                    remote=shipment.push.remote,
                    branch=shipment.push.branch,
                    delivered=part.candidate,
                    pushed=[*(known.pushed if known else []), result.commit],
                    handled=known.handled if known else [],
                )
                table.delete(follow.id)
                table.insert(follow)
                self.store.journal.append(FollowBegun(follow.hosted.name, follow.number), self._task(follow))
                result.notes.append(english(f"Viva follows {follow.name} until it is merged or the task is closed."))
                self.store.after_commit(self.wake)
            elif known and part.follow:  # an update under the order
                table.update(known, delivered=part.candidate, pushed=[*known.pushed, result.commit], told=None)
            elif known and known.active:
                self._end(known, "it was delivered without --follow")
                result.notes.append(english(f"Viva no longer follows {known.name}."))
            if known:
                self.store.notices.clear_where("id IN (?, ?)", _subject(known), _subject(known, "news"))

    async def _watch(self) -> None:
        while follows := queries.active_follows(self.store):
            self._woken.clear()
            # A restored database starts paused, and may not know what was done since.
            for follow in [] if self.store.settings[PAUSED] else follows:
                try:
                    await self._attend(follow.id)
                except (Outage, OSError) as error:
                    structlog.get_logger().warning("follow.postponed", pull=follow.name, cause=str(error))
                except VivaError as error:
                    text = english(f"{follow.name} cannot be followed: {error.message}")
                    await self._wait_for_owner(follow, text, NextStep(advice=error.hint))
            with suppress(TimeoutError):
                await asyncio.wait_for(self._woken.wait(), parse_duration(self.store.settings[FOLLOW_INTERVAL]))

    async def _attend(self, id: str) -> None:
        store = self.store
        if not (follow := store[Follow].get(id)).active:
            return
        github = GitHub(follow.hosted, self.environ, self._known[id])
        pull = await github.request("GET", f"pulls/{follow.number}", PullState)
        if self.queue.is_busy(follow.task_id):
            return
        if pull.state == "closed":
            await look_at(store, follow.task_id)
            await store.persist(partial(self._conclude, follow, pull.merged))
        elif not self._stands(follow):
            return
        elif pull.head.sha not in follow.pushed:
            text = english(f"Somebody else has pushed to {follow.name}, so Viva leaves it alone until it is merged.")
            advice = english(f"To go on, fetch, have the task merge {follow.remote}/{follow.branch}, and run")
            async with self.deliveries.turn:  # It may be a push of Viva's that is not yet on record.
                await self._wait_for_owner(follow, text, NextStep("follow", follow.task_id, advice))
        elif self._has_new_work(follow):
            await self._update(follow)
        else:
            await self._read_news(follow, github, pull.head.sha)

    async def _read_news(self, follow: Follow, github: GitHub, commit: str) -> None:
        jobs = await jobs_of(github, commit) if commit == follow.pushed[-1] else []  # GitHub may lag behind a push
        news = await news_on(github, follow.number, jobs, set(follow.handled), self.store.secrets)
        writer = last_writer(self.store, follow.task_id, follow.variant)
        last = writer.spec.round if writer else None
        in_vain = last and last.feedback.cause == "ci" and follow.delivered in last.commits
        if not news and in_vain and any(job.failed for job in jobs):
            text = english(f"CI still fails on {follow.name}, and the round for that changed nothing.")
            await self._wait_for_owner(follow, text, NextStep("continue", follow.task_id))
        elif news:
            await self.store.persist(partial(self._send_back, follow, news))
        elif follow.told:
            await self.store.persist(partial(self._withdraw, follow))

    def _has_new_work(self, follow: Follow) -> bool:
        candidate = self.store[Worktree].get(follow.id).candidate
        return candidate is None or candidate.commit != follow.delivered

    async def _update(self, follow: Follow) -> None:
        store = self.store
        async with self.deliveries.turn:
            await self.deliveries.earlier(request := random_id("follow-"))
            await look_at(store, follow.task_id)
            candidate = store[Worktree].get(follow.id).candidate
            if not (self._stands(follow) and self._has_new_work(follow)) or self.queue.is_busy(follow.task_id):
                return
            if candidate and candidate.commit == follow.refused:
                return
            changeset = None
            try:
                changeset = await allowed_changeset(store, self.environ, follow)
                planned = await plan_update(store, self.environ, follow, changeset)
                if not self._stands(follow):
                    return
                (shipment,) = await self.deliveries.carry_out(request, [planned])
                if shipment.failure:
                    raise shipment.failure.error
            except Outage:
                raise
            except VivaError as error:
                if changeset and error.code != "UNAVAILABLE":  # or the owner's pre-push hook would run at each look
                    await store.persist(partial(store[Follow].update, follow, refused=changeset.commit))
                text = english(f"New work for {follow.name} waits for you: {error.message}")
                step = NextStep(
                    "follow", follow.task_id, english(f"See `vivactl diff {follow.task_id}`. To send it, run")
                )
                await self._wait_for_owner(follow, text, step)

    def _send_back(self, follow: Follow, news: News) -> None:
        """The round and the note that it was started are one change, so a crash neither loses nor repeats it."""
        store = self.store
        if not self._stands(follow) or self.queue.is_busy(follow.task_id):
            return
        store[Follow].update(follow, handled=[*follow.handled, *news.keys])
        try:
            if news.feedback is None:
                raise VivaError("FORBIDDEN", english("GitHub does not tell whether their authors may write there"), "")
            with store.transaction():
                self.orders.start_round(follow.task_id, follow.variant, news.feedback)
        except VivaError as error:
            what = (
                english("CI failed on")
                if news.feedback and news.feedback.cause == "ci"
                else english("There are comments on")
            )
            text = english(f"{what} {follow.name}, and no round was started: {error.message}")
            step = NextStep("continue", follow.task_id)
            store.notices.post(_subject(follow, "news"), "delivery", text, step, self._task(follow))

    def _conclude(self, follow: Follow, merged: bool) -> None:
        store, task = self.store, self._task(follow)
        if not self._stands(follow) or self.queue.is_busy(task.id):
            return
        self._end(follow, "it was merged" if merged else "it was closed")
        worktree = store[Worktree].get(follow.id)
        if merged and follow.variant and not worktree.given_up:
            pick_variant(store, self.dependencies, task, follow.variant)
        if merged and not queries.follows_of(store, task.id):
            self.tasks.close(task, english(f"{follow.name} was merged"))
        if not merged or (self._has_new_work(follow) and not worktree.removed_at):
            how = (
                english("merged without the task's newest work, which its worktree keeps")
                if merged
                else english("closed unmerged")
            )
            step = NextStep(advice=english(f"See `vivactl diff {task.id}`."))
            store.notices.post(_subject(follow), "delivery", english(f"{follow.name} was {how}."), step, task)

    def _end(self, follow: Follow, reason: str) -> None:
        self.store[Follow].update(follow, active=False)
        self.store.journal.append(FollowEnded(reason), self._task(follow))
        self._known.pop(follow.id, None)

    async def _wait_for_owner(self, follow: Follow, text: str, step: NextStep) -> None:
        def tell() -> None:
            if self._stands(follow):
                self.store[Follow].update(follow, told=text)
                self.store.notices.post(_subject(follow), "delivery", text, step, self._task(follow))

        if text != follow.told:
            await self.store.persist(tell)

    def _withdraw(self, follow: Follow) -> None:
        if self._stands(follow):
            self.store[Follow].update(follow, told=None)
            self.store.notices.clear(_subject(follow))

    def _stands(self, follow: Follow) -> bool:
        """Whether the order is as it was read. The owner may end or renew it at any moment."""
        return self.store[Follow].get(follow.id) == follow

    def _task(self, follow: Follow) -> Task:
        return self.store[Task].get(follow.task_id)


def _subject(follow: Follow, kind: str = "state") -> str:
    return f"follow-{follow.id}-{kind}"
