"""An account that meets a limit, an outage or a refused login is held, so that its queue is not burnt through."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from functools import partial

from vivad.agents.catalog.files import Catalogs
from vivad.agents.members import Members
from vivad.agents.outcome import Outcome
from vivad.model.execution import Dispatch, Execution, account_on
from vivad.model.language import english
from vivad.model.moments import parse_duration
from vivad.model.notice import NextStep
from vivad.model.record import seconds_of, stamp
from vivad.model.settings import LIMIT_BACKOFF
from vivad.policy import queries
from vivad.policy.hold_rules import CAUSES, Hold, lifts_at, outlasts, scopes, strikes_after
from vivad.policy.login_record import digests, note_login, watched_after
from vivad.protocol.events import AccountHeld, AccountResumed
from vivad.runner.runner import Ending
from vivad.runs.plan import Plan
from vivad.runs.queue import Queue
from vivad.runs.run import Run
from vivad.runs.runs import Runs
from vivad.store.store import Store
from vivad.system.alarms import Alarms
from vivad.system.background import Background
from vivad.system.component import component

_BY_OWNER = "the owner resumed it"
LOOK_EVERY = 3.0  # seconds between looks for a new login or engine, while work waits for a held account


@component
class Holds:
    store: Store
    environ: dict[str, str]
    background: Background
    alarms: Alarms
    catalogs: Catalogs
    members: Members
    queue: Queue
    runs: Runs

    def __post_init__(self) -> None:
        self._by_scope: dict[str, Hold] = {}
        self._looking = False
        # By machine and engine. None while that machine does not tell.
        self.digests_on: Callable[[str, str], Awaitable[dict[str, str] | None]] | None = None

    def all(self) -> list[Hold]:
        return list(self._by_scope.values())

    def on(self, account: str, model: str | None) -> list[Hold]:
        return [self._by_scope[scope] for scope in scopes(account, model) if scope in self._by_scope]

    def resume(self, account: str) -> bool:
        """In the open transaction."""
        return bool([hold for hold in self.all() if hold.account == account and self._lift(hold, _BY_OWNER)])

    def lift_all(self) -> list[str]:
        return list(dict.fromkeys(hold.account for hold in self.all() if self._lift(hold, _BY_OWNER)))

    def _lift(self, hold: Hold, why: str) -> bool:
        if not queries.hold_of(self.store, hold.id):
            return False
        self.store[Hold].delete(hold.id)
        self.store.journal.append(AccountResumed(account=hold.account, why=why))
        self.store.notices.clear(_subject(hold.id))
        self.store.after_commit(self.load)
        return True

    def load(self) -> None:
        self._by_scope = {hold.id: hold for hold in self.store[Hold].all()}
        for hold in self.all():
            self.alarms.set(_subject(hold.id), seconds_of(hold.until) + 0.002, partial(self._run_out, hold))
        self.queue.wake()

    def _run_out(self, hold: Hold) -> None:
        if self._by_scope.get(hold.id) is hold:
            if hold.reason != "auth_failed":  # which needs the owner until a run shows otherwise
                self.store.persist_soon(partial(self.store.notices.clear, _subject(hold.id)))
            self.queue.wake()

    def why_wait(self, dispatch: Dispatch) -> str | None:
        holds = self._on_dispatch(dispatch)
        if active := next((hold for hold in holds if hold.active), None):
            self.look_soon()
            return active.text
        tried = next(filter(self._tried, holds), None)
        return english(f"one run is first trying account {tried.id}, after {CAUSES[tried.reason]}") if tried else None

    def _on_dispatch(self, dispatch: Dispatch) -> list[Hold]:
        assignee = self.members.of(dispatch) if self._by_scope and not dispatch.options.interactive else None
        if not (assignee and assignee.worker.reader):
            return []
        return self.on(account_on(dispatch.machine, assignee.engine.account_id), assignee.engine.model)

    def _tried(self, hold: Hold) -> bool:
        if any(hold in self._on_dispatch(dispatch) for dispatch in self.queue.starting.values()):
            return True
        return any(hold in self._tries(run.execution) for run in self.runs.live.values())

    def _tries(self, execution: Execution) -> list[Hold]:
        """The holds that a run puts to the test, having begun after them."""
        holds = self.on(execution.account, execution.engine.model) if execution.reader else []
        return [hold for hold in holds if execution.started_at > hold.since]

    async def preflight(self, dispatch: Dispatch) -> bool:
        """A run that ended while the daemon was down may have met a limit, so its log is read first."""
        assignee, runs = self.members.of(dispatch), self.runs.live
        if assignee is None or not assignee.worker.reader or dispatch.options.interactive:
            return True
        ended = [run.execution for run in runs.values() if run.adopted and not run.process.alive]
        unread = [each for each in ended if each.account == account_on(dispatch.machine, assignee.engine.account_id)]
        if unread:
            await self.store.until(lambda: all(each.collected for each in unread), 60)
        return not any(hold.active for hold in self._on_dispatch(dispatch))

    async def note_login(self, plan: Plan) -> None:
        if plan.execution.reader and not plan.execution.machine:
            await asyncio.to_thread(note_login, plan.folder, plan.assignee.worker, plan.assignee.engine, self.environ)

    def lift_if_proven(self, run: Run, live: Outcome) -> None:
        if live.acted and not (live.failure_reason or live.retrying) and self._tries(run.execution):
            self.store.persist_soon(partial(self._proven, run.execution))

    def _proven(self, execution: Execution) -> None:
        for hold in self._tries(execution):
            self._lift(hold, f"{execution.id} got through")

    async def hold_if_refused(self, run: Run, outcome: Outcome, ending: Ending) -> None:
        execution, store = run.execution, self.store
        reason = execution.failure_reason or outcome.failure_reason
        if reason in CAUSES:
            record = execution.folder / watched_after(reason)
            login = record.read_text() if record.exists() else None
            await store.persist(partial(self._place, execution, reason, outcome, ending.at or time.time(), login))
        elif outcome.acted and self._tries(execution):
            await store.persist(partial(self._proven, execution))

    def _place(self, execution: Execution, reason: str, outcome: Outcome, ended: float, login: str | None) -> None:
        scope = scopes(execution.account, execution.engine.model)[outcome.one_model]
        before = queries.hold_of(self.store, scope)
        strikes, backoff = strikes_after(before, execution.started_at), self.store.settings[LIMIT_BACKOFF]
        until = stamp(
            lifts_at(reason, strikes, execution.started_at, ended, outcome.resets_at, parse_duration(backoff))
        )
        if outlasts(before, until):
            return
        hold = Hold(
            id=scope,
            account=execution.account,
            reason=reason,
            detail=execution.detail or outcome.detail or "",
            engine=execution.engine.id,
            execution_id=execution.id,
            since=stamp(),
            until=until,
            strikes=strikes,
            login=login,
        )
        self.store[Hold].delete(hold.id)
        self.store[Hold].insert(hold)
        self.store.journal.append(AccountHeld(account=hold.account, reason=reason, until=until), execution)
        first = english(f"Log in to {execution.tool} again, or") if reason == "auth_failed" else ""
        if first and execution.machine:
            first = english(f"Log in to {execution.tool} again on {execution.machine}, or")
        step = NextStep("resume_account", hold.account, first)
        self.store.notices.post(_subject(hold.id), "hold", english(f"The {hold.text}. {hold.detail}").rstrip(), step)
        self.store.after_commit(self.load)

    async def _digests(self, hold: Hold) -> dict[str, str] | None:
        if (refused := self.store[Execution].find_id(hold.execution_id)) and refused.machine:
            return await self.digests_on(refused.machine, hold.engine) if self.digests_on else None
        fitting = self.catalogs.current().runnable.get(hold.engine)
        return await asyncio.to_thread(digests, *fitting, self.environ) if fitting else {}

    def look_soon(self) -> None:
        if self._by_scope and not self._looking:
            self._looking = True
            self.background.spawn(self._look())

    async def _look(self) -> None:
        """Waking the queue asks again of whatever still waits, and so brings the next look."""
        try:
            for hold in [hold for hold in self.all() if hold.login]:
                watched, now = watched_after(hold.reason), await self._digests(hold)
                if now is not None and now.get(watched) != hold.login and self._by_scope.get(hold.id) == hold:
                    await self.store.persist(partial(self._lift, hold, f"the {watched} changed"))
            await asyncio.sleep(LOOK_EVERY)
        finally:
            self._looking = False
        self.queue.wake()


def _subject(scope: str) -> str:
    return f"account:{scope}"
