"""An account that has hit a limit, lost its login or cannot connect is held, so that its queue is not burnt through."""

import asyncio
import time
from functools import partial
from typing import ClassVar

from vivad.agents.catalog.files import Catalogs
from vivad.agents.members import Members
from vivad.agents.outcome import Outcome
from vivad.agents.workers.owner import login_fingerprint
from vivad.model.execution import Dispatch, Execution
from vivad.model.moments import parse_duration
from vivad.model.notice import NextStep
from vivad.model.record import Record, local_time, seconds_of, stamp
from vivad.model.settings import LIMIT_BACKOFF
from vivad.protocol.events import AccountHeld, AccountResumed
from vivad.runner.runner import Ending
from vivad.runs.plan import Plan
from vivad.runs.queue import Queue
from vivad.runs.runs import Run, Runs
from vivad.store.store import Store
from vivad.system.alarms import Alarms
from vivad.system.background import Background
from vivad.system.component import component

LONGEST_BACKOFF = 2 * 3600
LOGIN = "login"  # in a run's folder: a digest of the login that it started with
LOOK_EVERY = 3.0  # seconds between looks for a new login or engine, while work waits for a held account
CAUSES = {"rate_limited": "a usage limit", "auth_failed": "a failed login", "network_unreachable": "no connection"}


class Hold(Record, kw_only=True):
    """Its id is the account's. Once it has run out, it stays until a run shows that the account works."""

    table: ClassVar[str] = "holds"

    reason: str
    detail: str
    engine: str
    execution_id: str
    since: str
    until: str | None  # None: until the login changes
    strikes: int
    login: str | None  # a digest of the login that failed

    @property
    def active(self) -> bool:
        return self.until is None or self.until > stamp()

    @property
    def text(self) -> str:
        end = local_time(self.until) if self.until else "the login changes"
        return f"account {self.id} is on hold after {CAUSES[self.reason]} ({self.reason}), until {end}"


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
        self._table = self.store[Hold]
        self.by_account: dict[str, Hold] = {}
        self._looking = False

    def lift(self, account: str, why: str) -> bool:
        """In the open transaction."""
        if not self._table.first("id = ?", account):
            return False
        self._table.delete(account)
        self.store.journal.append(AccountResumed(account=account, why=why))
        self.store.notices.clear(_subject(account))
        self.store.after_commit(self.load)
        return True

    def lift_all(self) -> list[str]:
        return [account for account in self.by_account if self.lift(account, "the owner resumed it")]

    def load(self) -> None:
        self.by_account = {hold.id: hold for hold in self._table.where()}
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
        before = self._table.first("id = ?", execution.account)
        # Runs that were under way together meet the same limit, and are one strike.
        strikes = before.strikes + (execution.started_at > before.since) if before else 1
        repeats = min(strikes - 1, 30)
        if outcome.resets_at and outcome.resets_at > seconds_of(execution.started_at):
            # A service that keeps saying "try again in a second" would burn the queue, so its word counts ever less.
            lifts = max(outcome.resets_at, ended + min(4**repeats / 4, LONGEST_BACKOFF))
        elif reason == "auth_failed" and not repeats:
            lifts = ended  # if the login is a new one, it has yet to be tried
        else:
            lifts = ended + min(parse_duration(self.store.settings[LIMIT_BACKOFF]) * 2**repeats, LONGEST_BACKOFF)
        until = None if login else stamp(lifts)
        if before and before.active and (before.until is None or (until and until <= before.until)):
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
        self._table.delete(hold.id)
        self._table.insert(hold)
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
