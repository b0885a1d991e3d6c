"""One repeating alarm for each active schedule. The alarms only say when to look; the database says what is due."""

import asyncio
from collections import deque
from collections.abc import Callable

from vivad.model.schedule_rules import Rule
from vivad.system.alarms import Alarms

# So much is done in one turn of the loop, and requests are answered in between.
SLICE = 25


class ScheduleTimers:
    """Calls `on_due` with the ids of schedules whose time has come, a slice at a time."""

    def __init__(self, alarms: Alarms, on_due: Callable[[list[str]], None]) -> None:
        self._alarms = alarms
        self._on_due = on_due
        self._due: deque[str] = deque()

    def set(self, schedule_id: str, timing: tuple[Rule, float] | None) -> None:
        if timing:
            rule, next_at = timing
            self._alarms.repeat(schedule_id, next_at, rule.after, self._ring)
        else:
            self._alarms.stop_repeating(schedule_id)

    def _ring(self, schedule_id: str) -> None:
        if not self._due:
            asyncio.get_running_loop().call_soon(self._hand_over)
        self._due.append(schedule_id)

    def _hand_over(self) -> None:
        ids = [self._due.popleft() for _ in range(min(SLICE, len(self._due)))]
        if self._due:
            asyncio.get_running_loop().call_soon(self._hand_over)
        self._on_due(ids)
