"""The slow questions that come before a firing spends tokens: is its condition met, and is its last work merged?"""

import asyncio
from functools import partial

import structlog

from vivad.model.errors import VivaError
from vivad.model.work import Task
from vivad.schedule.condition import ask_condition
from vivad.schedule.firing import give_up, skip, start
from vivad.schedule.records import Cause, Firing, Schedule
from vivad.schedule.results import Results, results_section
from vivad.viva import Viva, part

AT_ONCE = 8


class Skip(Exception):
    def __init__(self, cause: Cause, reason: str) -> None:
        self.cause, self.reason = cause, reason


@part
class Gates:
    def __init__(self, viva: Viva) -> None:
        self._viva = viva
        self._slots = asyncio.Semaphore(AT_ONCE)
        viva.hooks.ready.append(self._take_up)

    def hold(self, schedule: Schedule, firing: Firing) -> bool:
        """In the open transaction. False if there is nothing to ask, so the firing can start at once."""
        if not schedule.terms.condition and not self._viva[Results].open_results(schedule):
            return False
        self._viva.store[Firing].update(firing, stage="checking")
        self._viva.store.after_commit(lambda: self._viva.spawn(self._decide(firing)))
        return True

    def _take_up(self) -> None:
        for firing in self._viva.store[Firing].where("stage IS NOT NULL AND stage = 'checking'"):
            self._viva.spawn(self._decide(firing))

    async def _decide(self, firing: Firing) -> None:
        answer: list[str] | Skip | VivaError
        try:
            async with self._slots:
                schedule = self._viva.store[Schedule].first("id = ?", firing.schedule_id)
                answer = await self._ask(schedule, firing) if schedule else []
        except (Skip, VivaError) as refusal:
            answer = refusal
        except Exception as error:  # A firing left checking would hold back all later ones.
            structlog.get_logger().exception("schedule.check_failed", firing=firing.id)
            answer = VivaError("INTERNAL", str(error), "See `vivactl daemon logs`.")
        await self._viva.store.persist(partial(self._conclude, firing, answer))

    async def _ask(self, schedule: Schedule, firing: Firing) -> list[str]:
        """The sections to add to the brief."""
        unmerged = await self._viva[Results].unmerged(schedule)
        if 0 < schedule.terms.max_unmerged <= len(unmerged):
            raise Skip("unmerged", _backlog(unmerged))
        sections = [results_section(self._viva, unmerged)] if unmerged else []
        if schedule.terms.condition:
            met, said = await ask_condition(self._viva, schedule, firing)
            if not met:
                raise Skip("condition", said)
            sections.append(said)
        return sections

    def _conclude(self, firing: Firing, answer: list[str] | Skip | VivaError) -> None:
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
            else:
                start(viva, schedule, firing, answer)

    def _skip(self, schedule: Schedule, firing: Firing, why: Skip) -> None:
        viva = self._viva
        skip(viva, firing, why.cause, why.reason)
        if why.cause == "unmerged" and not viva.store.value("SELECT 1 FROM notices WHERE id = ?", schedule.id):
            hint = "Merge them, or give them up with `vivactl task close TASK`."
            viva.notices.post(schedule.id, "schedule_held", f"Schedule {schedule.name} is skipped: {why.reason}", hint)


def _backlog(unmerged: list[Task]) -> str:
    return f"its limit of unmerged results is reached ({', '.join(task.id for task in unmerged)})"
