"""Wall-clock deadlines on APScheduler, kept true through a suspend or a clock jump."""

import asyncio
import logging
import time
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime

from apscheduler.executors.base import BaseExecutor
from apscheduler.job import Job
from apscheduler.jobstores.base import JobLookupError
from apscheduler.jobstores.memory import MemoryJobStore
from apscheduler.schedulers.asyncio import AsyncIOScheduler
from apscheduler.triggers.base import BaseTrigger
from apscheduler.triggers.date import DateTrigger

# The loop's timers stand still while the machine sleeps and know nothing of the wall clock. So while anything waits,
# and only then, the two clocks are compared this often.
LOOK_EVERY = 20.0
JUMP = 2.0

Callback = Callable[[], object]


class _LoopExecutor(BaseExecutor):  # type: ignore[misc]
    """Runs a job on the loop, however late. APScheduler's own uses threads and drops what is a second late."""

    def submit_job(self, job: Job, run_times: list[datetime]) -> None:
        self._do_submit_job(job, run_times)

    def _do_submit_job(self, job: Job, run_times: list[datetime]) -> None:
        asyncio.get_running_loop().call_soon(job.func, *job.args)


class _Repeating(BaseTrigger):  # type: ignore[misc]
    __slots__ = ("after",)

    def __init__(self, after: Callable[[float], float | None]) -> None:
        self.after = after

    def get_next_fire_time(self, previous_fire_time: datetime | None, now: datetime) -> datetime | None:
        # From now, not from the previous time: APScheduler would otherwise list every firing of a long sleep.
        firing = self.after(now.timestamp())
        return None if firing is None else datetime.fromtimestamp(firing, UTC)


class Alarms:
    """One-off and repeating alarms, by key.

    Most alarms, such as a run's timeout, are cleared long before they ring. So an alarm becomes a job only once it is
    near, and until then costs one entry in a dict.
    """

    def __init__(self) -> None:
        logging.getLogger("apscheduler").setLevel(logging.WARNING)
        self._jobs = MemoryJobStore()
        self._scheduler = AsyncIOScheduler(
            timezone=UTC, executors={"default": _LoopExecutor()}, jobstores={"default": self._jobs}
        )
        self._far: dict[str, tuple[float, Callback]] = {}
        self._near: dict[str, tuple[float, Callback]] = {}
        self._on_wake: list[Callback] = []
        self._started = False
        self._timer: asyncio.TimerHandle | None = None
        self._skew = clock_skew()

    def start(self) -> None:
        """Call on the running loop. Alarms may be set before."""
        self._scheduler.start()
        self._started = True
        self._watch()

    def close(self) -> None:
        self._far.clear()
        self._near.clear()
        if self._timer:
            self._timer.cancel()
        if self._started:
            self._started = False
            self._scheduler.pause()  # `shutdown` only takes effect on a later turn of the loop
            self._scheduler.shutdown()

    def set(self, key: str, at: float, callback: Callback) -> None:
        """Call back once, on the loop, when `time.time()` has reached `at`. Replaces the alarm of the same key."""
        self.clear(key)
        self._far[key] = (at, callback)
        if at < time.time() + 2 * LOOK_EVERY:
            self._bring_near(key)
        self._watch()

    def clear(self, key: str) -> None:
        self._far.pop(key, None)
        if self._near.pop(key, None):
            with suppress(JobLookupError):  # it has just come due
                self._scheduler.remove_job(f"alarm:{key}")

    def repeat(
        self, key: str, first: float, after: Callable[[float], float | None], callback: Callable[[str], object]
    ) -> None:
        """Call back with the key at `first`, and then at each moment that `after` gives for the present."""
        at = datetime.fromtimestamp(first, UTC)
        self._scheduler.add_job(
            callback, _Repeating(after), [key], id=key, name=key, next_run_time=at, replace_existing=True
        )
        self._watch()

    def stop_repeating(self, key: str) -> None:
        with suppress(JobLookupError):
            self._scheduler.remove_job(key)

    def on_wake(self, callback: Callback) -> None:
        """Call back after a suspend or a clock jump, before the alarms that it made due. Only while something waits."""
        self._on_wake.append(callback)

    def _watch(self) -> None:
        """Watch the clock for as long as anything waits."""
        if self._started and not self._timer and (self._far or self._near or self._jobs.get_next_run_time()):
            self._skew = clock_skew()
            self._timer = asyncio.get_running_loop().call_later(LOOK_EVERY, self._look)

    def _bring_near(self, key: str) -> None:
        alarm = self._near[key] = self._far.pop(key)
        trigger = DateTrigger(datetime.fromtimestamp(max(alarm[0], 0), UTC), UTC)
        self._scheduler.add_job(self._ring, trigger, args=(key, alarm), id=f"alarm:{key}", name=key)

    def _ring(self, key: str, alarm: tuple[float, Callback]) -> None:
        self._notice_jump()
        if self._near.get(key) is alarm:
            del self._near[key]
            alarm[1]()

    def _look(self) -> None:
        try:
            self._notice_jump()
        finally:
            self._timer = None
            self._watch()
            horizon = time.time() + 2 * LOOK_EVERY
            for key in [key for key, (at, _) in self._far.items() if at < horizon]:
                self._bring_near(key)
            self._scheduler.wakeup()

    def _notice_jump(self) -> None:
        before, self._skew = self._skew, clock_skew()
        if abs(self._skew - before) > JUMP:
            for callback in self._on_wake:
                callback()


def clock_skew() -> float:
    """It grows by the time that the machine sleeps, and moves with the wall clock."""
    return time.time() - time.monotonic()
