"""The slow questions that come before a firing spends tokens: is its last work merged, and is there anything to do?"""

import asyncio
from functools import partial
from pathlib import Path
from weakref import WeakValueDictionary

import structlog
from msgspec import Struct

from vivad.delivery.gh import Outage
from vivad.delivery.issues import Issue, Issues, task_of
from vivad.model.errors import VivaError
from vivad.model.language import english
from vivad.model.notice import NextStep, NoticeKind
from vivad.model.record import seconds_of
from vivad.model.schedule import Cause
from vivad.model.trigger import OnRequest
from vivad.runs.runs import Runs
from vivad.schedule import queries
from vivad.schedule.condition import Conditions
from vivad.schedule.firing import Firings, give_up, new_firing, skip
from vivad.schedule.payloads import Payloads
from vivad.schedule.records import Firing, Schedule
from vivad.schedule.results import Results, backlog, results_section
from vivad.store.store import Store
from vivad.system.background import Background
from vivad.system.component import component

AT_ONCE = 8
# The skips that the owner hears of: the kind of notice, and the next step.
_TOLD: dict[Cause, tuple[NoticeKind, str]] = {
    "unmerged": ("schedule_held", english("Merge them, or give them up with `vivactl task close TASK`.")),
    "outage": (
        "schedule_failed",
        english("The next firing tries again. If this lasts, check the network and the proxy."),
    ),
}


class Skip(Exception):
    def __init__(self, cause: Cause, reason: str) -> None:
        self.cause, self.reason = cause, reason


class Go(Struct):
    sections: list[str] = []  # for the brief
    issues: list[Issue] = []


@component
class Preconditions:
    store: Store
    background: Background
    conditions: Conditions
    firings: Firings
    issues: Issues
    payloads: Payloads
    results: Results
    runs: Runs

    def __post_init__(self) -> None:
        self._slots = asyncio.Semaphore(AT_ONCE)
        self._turns: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()  # by schedule

    def hold(self, schedule: Schedule, firing: Firing) -> bool:
        """In the open transaction. False if there is nothing to ask, so the firing can start at once."""
        if not (schedule.terms.condition or schedule.terms.label or self.results.open_results(schedule)):
            return False
        self.store[Firing].update(firing, stage="checking")
        self.store.after_commit(lambda: self.background.spawn(self._decide(firing)))
        return True

    def take_up(self) -> None:
        for firing in queries.checking(self.store):
            self.background.spawn(self._decide(firing))

    async def _decide(self, firing: Firing) -> None:
        """A trigger's firings take turns, in the order that they came."""
        turn = self._turns.setdefault(firing.schedule_id, asyncio.Lock())
        async with turn:
            await self._decide_now(firing)

    async def _decide_now(self, firing: Firing) -> None:
        answer: Go | Skip | VivaError
        try:
            async with self._slots:
                schedule = queries.by_id(self.store, firing.schedule_id)
                answer = await self._ask(schedule, firing) if schedule else Go()
        except Outage as outage:
            answer = Skip("outage", outage.message)
        except (Skip, VivaError) as refusal:
            answer = refusal
        except Exception as error:  # A firing left checking would hold back all later ones.
            structlog.get_logger().exception("schedule.check_failed", firing=firing.id)
            answer = VivaError("INTERNAL", str(error), "See `vivactl daemon logs`.")
        await self.store.persist(partial(self._conclude, firing, answer))

    async def _ask(self, schedule: Schedule, firing: Firing) -> Go:
        unmerged = await self.results.unmerged(schedule)
        if 0 < schedule.terms.unmerged_limit <= len(unmerged):
            raise Skip("unmerged", backlog(unmerged))
        at_once = not isinstance(schedule.rule, OnRequest)  # A request's task is told when its turn comes.
        sections = [results_section(self.runs, unmerged)] if unmerged and at_once else []
        if schedule.terms.condition:
            met, said = await self.conditions.ask(schedule, firing)
            if not met:
                raise Skip("condition", said)
            sections.append(said)
        if label := schedule.terms.label:
            return Go(sections, await self.issues.untaken(Path(schedule.terms.repo[0]), label))
        return Go(sections)

    def _conclude(self, firing: Firing, answer: Go | Skip | VivaError) -> None:
        schedule = queries.by_id(self.store, firing.schedule_id)
        if schedule is None:
            skip(self.store, firing, "paused", english("the schedule was removed"))
        else:
            self._act_on(schedule, firing, answer)
        self.payloads.drop_if_skipped(firing)

    def _act_on(self, schedule: Schedule, firing: Firing, answer: Go | Skip | VivaError) -> None:
        with self.store.transaction(schedule.actor):
            if isinstance(answer, VivaError):
                give_up(self.store, schedule, firing, answer)
            elif isinstance(answer, Skip):
                self._skip(schedule, firing, answer)
            elif schedule.terms.label:
                self._take(schedule, firing, answer)
            else:
                self.firings.start(schedule, firing, answer.sections)

    def _take(self, schedule: Schedule, firing: Firing, go: Go) -> None:
        """Each issue gets a task, and so a record of its own with the firing's time."""
        due, alike = seconds_of(firing.due_at), {"outcome": firing.outcome, "reason": firing.reason}
        issues = [issue for issue in go.issues if not task_of(self.store, issue.hosted, issue.number)]
        if not issues:
            self._skip(
                schedule, firing, Skip("nothing_new", english(f"no new issue has the label {schedule.terms.label}"))
            )
        for number, issue in enumerate(issues):
            self.firings.start(
                schedule, new_firing(self.store, schedule, due, **alike) if number else firing, go.sections, issue
            )

    def _skip(self, schedule: Schedule, firing: Firing, why: Skip) -> None:
        skip(self.store, firing, why.cause, why.reason)
        if schedule.status == "paused":  # whose notice stands
            return
        earlier = queries.earlier_cause(self.store, firing)
        if earlier == "error":  # what broke then has answered now
            self.store[Schedule].update(schedule, failures=0)
        if why.cause not in _TOLD:
            self.store.notices.clear(schedule.id)
        elif earlier != why.cause:  # once, so that a notice which was dismissed does not come back at each firing
            kind, advice = _TOLD[why.cause]
            self.store.notices.post(
                schedule.id,
                kind,
                english(f"Schedule {schedule.name} is skipped: {why.reason}"),
                NextStep(advice=advice),
            )
