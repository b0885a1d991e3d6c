"""An account that has hit a limit, lost its login or cannot connect is held, so that its queue is not burnt through."""

import asyncio
import time
from functools import partial

from vivad.agents.catalog.files import Catalogs
from vivad.agents.members import Members
from vivad.agents.outcome import Outcome
from vivad.agents.workers.owner import login_fingerprint
from vivad.model.execution import Dispatch, Execution
from vivad.model.moments import parse_duration
from vivad.model.notice import NextStep
from vivad.model.record import seconds_of, stamp
from vivad.model.settings import LIMIT_BACKOFF
from vivad.policy import queries
from vivad.policy.hold_rules import CAUSES, Hold, lifts_at, outlasts, strikes_after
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

LOGIN = "login"  # in a run's folder: a digest of the login that it started with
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
        self.by_account: dict[str, Hold] = {}
        self._looking = False

    def lift(self, account: str, why: str) -> bool:
        """In the open transaction."""
        if not queries.hold_of(self.store, account):
            return False
        self.store[Hold].delete(account)
        self.store.journal.append(AccountResumed(account=account, why=why))
        self.store.notices.clear(_subject(account))
        self.store.after_commit(self.load)
        return True

    def lift_all(self) -> list[str]:
        return [account for account in self.by_account if self.lift(account, "the owner resumed it")]

    def load(self) -> None:
        self.by_account = {hold.id: hold for hold in self.store[Hold].all()}
        for hold in self.by_account.values():
            if hold.until:
                self.alarms.set(_subject(hold.id), seconds_of(hold.until) + 0.002, partial(self._run_out, hold))
        self.queue.wake()

    def _run_out(self, hold: Hold) -> None:
        if self.by_account.get(hold.id) is hold:
            self.store.persist_soon(partial(self.store.notices.clear, _subject(hold.id)))
            self.queue.wake()

    def why_wait(self, dispatch: Dispatch) -> str | None:
        assignee = self.members.of(dispatch) if self.by_account and not dispatch.options.interactive else None
        hold = self.by_account.get(assignee.engine.account_id) if assignee and assignee.worker.reader else None
        if hold is None:
            return None
        if hold.active:
            self.look_soon()
            return hold.text
        return f"one run is first trying account {hold.id}, after {CAUSES[hold.reason]}" if self._tried(hold) else None

    def _tried(self, hold: Hold) -> bool:
        assignees = (self.members.of(dispatch) for dispatch in self.queue.starting.values())
        if any(assignee and assignee.engine.account_id == hold.id for assignee in assignees):
            return True
        return any(self._tries(run.execution) is hold for run in self.runs.live.values())

    def _tries(self, execution: Execution) -> Hold | None:
        """The hold that a run puts to the test, having begun after it."""
        hold = self.by_account.get(execution.account)
        return hold if hold and execution.reader and execution.started_at > hold.since else None

    async def preflight(self, dispatch: Dispatch) -> bool:
        """A run that ended while the daemon was down may have met a limit, so its log is read first."""
        assignee, runs = self.members.of(dispatch), self.runs.live
        if assignee is None or not assignee.worker.reader or dispatch.options.interactive:
            return True
        ended = [run.execution for run in runs.values() if run.adopted and not run.process.alive]
        unread = [each for each in ended if each.account == assignee.engine.account_id]
        if unread:
            await self.store.until(lambda: all(each.collected for each in unread), 60)
        hold = self.by_account.get(assignee.engine.account_id)
        return not (hold and hold.active)

    async def note_login(self, plan: Plan) -> None:
        if plan.execution.reader:
            (plan.folder / LOGIN).write_text(await self._login(plan.assignee.engine.id) or "")

    def lift_if_proven(self, run: Run, live: Outcome) -> None:
        if live.acted and not (live.failure_reason or live.retrying) and self._tries(run.execution):
            self.store.persist_soon(partial(self._proven, run.execution))

    def _proven(self, execution: Execution) -> None:
        if self._tries(execution):
            self.lift(execution.account, f"{execution.id} got through")

    async def hold_if_refused(self, run: Run, outcome: Outcome, ending: Ending) -> None:
        execution, store = run.execution, self.store
        reason = execution.failure_reason or outcome.failure_reason
        if reason in CAUSES:
            login = await self._failed_login(execution) if reason == "auth_failed" else None
            await store.persist(partial(self._place, execution, reason, outcome, ending.at or time.time(), login))
        elif outcome.acted and self._tries(execution):
            await store.persist(partial(self._proven, execution))

    def _place(self, execution: Execution, reason: str, outcome: Outcome, ended: float, login: str | None) -> None:
        before = queries.hold_of(self.store, execution.account)
        strikes, backoff = (
            strikes_after(before, execution.started_at),
            parse_duration(self.store.settings[LIMIT_BACKOFF]),
        )
        lifts = lifts_at(reason, strikes, execution.started_at, ended, outcome.resets_at, backoff)
        if outlasts(before, until := None if login else stamp(lifts)):
            return
        hold = Hold(
            id=execution.account,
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
        self.store.journal.append(AccountHeld(account=hold.id, reason=reason, until=until), execution)
        step = NextStep("resume_account", hold.id, "" if until else f"Log in to {execution.tool} again, or")
        self.store.notices.post(_subject(hold.id), "hold", f"The {hold.text}.", step)
        self.store.after_commit(self.load)

    async def _failed_login(self, execution: Execution) -> str | None:
        """None if the login has changed since the launch: waiting for another change could be for ever."""
        now, record = await self._login(execution.engine.id), execution.folder / LOGIN
        return None if record.exists() and record.read_text() != now else now

    async def _login(self, engine_id: str) -> str | None:
        fitting = self.catalogs.current().runnable.get(engine_id)
        return await asyncio.to_thread(login_fingerprint, *fitting, self.environ) if fitting else None

    def look_soon(self) -> None:
        if self.by_account and not self._looking:
            self._looking = True
            self.background.spawn(self._look())

    async def _look(self) -> None:
        """Waking the queue asks again of whatever still waits, and so brings the next look."""
        try:
            for hold in [hold for hold in self.by_account.values() if hold.until is None]:
                if await self._login(hold.engine) != hold.login and self.by_account.get(hold.id) == hold:
                    await self.store.persist(partial(self.lift, hold.id, "the login changed"))
            await asyncio.sleep(LOOK_EVERY)
        finally:
            self._looking = False
        self.queue.wake()


def _subject(account: str) -> str:
    return f"account:{account}"
