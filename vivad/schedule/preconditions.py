"""The slow questions that come before a firing spends tokens: is its last work merged, and is there anything to do?"""

import asyncio
from functools import partial
from pathlib import Path

import structlog
from msgspec import Struct

from vivad.delivery.gh import Outage
from vivad.delivery.issues import Issue, task_of, untaken_issues
from vivad.model.errors import VivaError
from vivad.model.record import seconds_of
from vivad.model.work import Task
from vivad.schedule.condition import ask_condition
from vivad.schedule.firing import give_up, new_firing, skip, start
from vivad.schedule.records import Cause, Firing, Schedule
from vivad.schedule.results import Results, results_section
from vivad.viva import Viva

AT_ONCE = 8
# The skips that the owner hears of: the kind of notice, and the next step.
_TOLD = {
    "unmerged": ("schedule_held", "Merge them, or give them up with `vivactl task close TASK`."),
    "outage": ("schedule_failed", "The next firing tries again. If this lasts, check the network and the proxy."),
}


class Skip(Exception):
    def __init__(self, cause: Cause, reason: str) -> None:
        self.cause, self.reason = cause, reason


class Go(Struct):
    sections: list[str] = []  # for the brief
    issues: list[Issue] = []


class Preconditions:
    def __init__(self, viva: Viva) -> None:
        self._viva = viva
        self._slots = asyncio.Semaphore(AT_ONCE)
        viva.hooks.ready.append(self._take_up)

    def hold(self, schedule: Schedule, firing: Firing) -> bool:
        """In the open transaction. False if there is nothing to ask, so the firing can start at once."""
        if not (schedule.terms.condition or schedule.terms.label or self._viva[Results].open_results(schedule)):
            return False
        self._viva.store[Firing].update(firing, stage="checking")
        self._viva.store.after_commit(lambda: self._viva.spawn(self._decide(firing)))
        return True

    def _take_up(self) -> None:
        for firing in self._viva.store[Firing].where("stage IS NOT NULL AND stage = 'checking'"):
            self._viva.spawn(self._decide(firing))

    async def _decide(self, firing: Firing) -> None:
        answer: Go | Skip | VivaError
        try:
            async with self._slots:
                schedule = self._viva.store[Schedule].first("id = ?", firing.schedule_id)
                answer = await self._ask(schedule, firing) if schedule else Go()
        except Outage as outage:
            answer = Skip("outage", outage.message)
        except (Skip, VivaError) as refusal:
            answer = refusal
        except Exception as error:  # A firing left checking would hold back all later ones.
            structlog.get_logger().exception("schedule.check_failed", firing=firing.id)
            answer = VivaError("INTERNAL", str(error), "See `vivactl daemon logs`.")
        await self._viva.store.persist(partial(self._conclude, firing, answer))

    async def _ask(self, schedule: Schedule, firing: Firing) -> Go:
        unmerged = await self._viva[Results].unmerged(schedule)
        if 0 < schedule.terms.unmerged_limit <= len(unmerged):
            raise Skip("unmerged", _backlog(unmerged))
        sections = [results_section(self._viva, unmerged)] if unmerged else []
        if schedule.terms.condition:
            met, said = await ask_condition(self._viva, schedule, firing)
            if not met:
                raise Skip("condition", said)
            sections.append(said)
        if label := schedule.terms.label:
            return Go(sections, await untaken_issues(self._viva, Path(schedule.terms.repo[0]), label))
        return Go(sections)

    def _conclude(self, firing: Firing, answer: Go | Skip | VivaError) -> None:
        viva = self._viva
        schedule = viva.store[Schedule].first("id = ?", firing.schedule_id)
        if schedule is None:
            skip(viva, firing, "paused", "the schedule was removed")
            return
        with viva.store.transaction(schedule.actor):
            if isinstance(answer, VivaError):
                give_up(viva, schedule, firing, answer)
            elif isinstance(answer, Skip):
                self._skip(schedule, firing, answer)
            elif schedule.terms.label:
                self._take(schedule, firing, answer)
            else:
                start(viva, schedule, firing, answer.sections)

    def _take(self, schedule: Schedule, firing: Firing, go: Go) -> None:
        """Each issue gets a task, and so a record of its own with the firing's time."""
        viva, due, alike = self._viva, seconds_of(firing.due_at), {"outcome": firing.outcome, "reason": firing.reason}
        issues = [issue for issue in go.issues if not task_of(viva, issue.hosted, issue.number)]
        if not issues:
            self._skip(schedule, firing, Skip("nothing_new", f"no new issue has the label {schedule.terms.label}"))
        for number, issue in enumerate(issues):
            start(viva, schedule, new_firing(viva, schedule, due, **alike) if number else firing, go.sections, issue)

    def _skip(self, schedule: Schedule, firing: Firing, why: Skip) -> None:
        viva = self._viva
        skip(viva, firing, why.cause, why.reason)
        if schedule.status == "paused":  # whose notice stands
            return
        asked = "schedule_id = ? AND id != ? AND coalesce(cause, '') NOT IN ('missed', 'paused', 'overlap')"
        before = viva.store[Firing].first(f"{asked} ORDER BY rowid DESC", schedule.id, firing.id)
        earlier = before.cause if before else None
        if earlier == "error":  # what broke then has answered now
            viva.store[Schedule].update(schedule, failures=0)
        if why.cause not in _TOLD:
            viva.notices.clear(schedule.id)
        elif earlier != why.cause:  # once, so that a notice which was dismissed does not come back at each firing
            kind, hint = _TOLD[why.cause]
            viva.notices.post(schedule.id, kind, f"Schedule {schedule.name} is skipped: {why.reason}", hint)


def _backlog(unmerged: list[Task]) -> str:
    return f"its limit of unmerged results is reached ({', '.join(task.id for task in unmerged)})"
