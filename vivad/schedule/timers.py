"""One repeating alarm for each active schedule. The alarms only say when to look; the database says what is due."""

import asyncio
from collections import deque
from collections.abc import Callable, Iterable

from vivad.schedule.rules import Rule
from vivad.system.alarms import Alarms

# So much is done in one turn of the loop, and requests are answered in between.
SLICE = 25


class ScheduleTimers:
    """Calls `on_due` with the ids of schedules whose time has come, a slice at a time."""

    def __init__(self, alarms: Alarms, on_due: Callable[[list[str]], None]) -> None:
        self._alarms = alarms
        self._on_due = on_due
        self._due: deque[str] = deque()

    def set(self, schedule_id: str, rule: Rule | None, next_at: float | None) -> None:
        if rule is None or next_at is None:
            self._alarms.stop_repeating(schedule_id)
        else:
            self._alarms.repeat(schedule_id, next_at, rule.after, self._ring)

    async def rebuild(self, schedules: Iterable[tuple[str, Rule | None, float | None]]) -> None:
        """Set many, soonest first. Each is taken from `schedules` only as it is set, so it can be read fresh."""
        for number, schedule in enumerate(schedules, 1):
            self.set(*schedule)
            if number % SLICE == 0:
                await asyncio.sleep(0)

    def _ring(self, schedule_id: str) -> None:
        if not self._due:
            asyncio.get_running_loop().call_soon(self._hand_over)
        self._due.append(schedule_id)

    def _hand_over(self) -> None:
        ids = [self._due.popleft() for _ in range(min(SLICE, len(self._due)))]
        if self._due:
            asyncio.get_running_loop().call_soon(self._hand_over)
        self._on_due(ids)
