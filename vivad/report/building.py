"""Puts the report together, off the loop."""

import asyncio
import time
from contextlib import suppress
from datetime import datetime, timedelta

from vivad.delivery.integration.timing import IntegrationTiming
from vivad.git.git import one_moment
from vivad.model.errors import VivaError
from vivad.model.moments import parse_duration, parse_moment
from vivad.model.record import stamp
from vivad.model.report import BUSY_NIGHT, Look, Report
from vivad.model.zones import find_zone
from vivad.report.branches import Branches, Looked
from vivad.report.forecasts import forecasts
from vivad.report.night import MAX_TASKS, entry_id, read_night, read_task
from vivad.report.patches import Merges
from vivad.report.readiness import conclude, forget_clashes, sort_out
from vivad.runs.queue import Queue
from vivad.store.store import Store
from vivad.system.component import component
from vivad.worktrees.results import remember

DAY = 86400


@component
class Reports:
    store: Store
    integration_timing: IntegrationTiming
    queue: Queue

    def __post_init__(self) -> None:
        self._looked: dict[str, Looked] = {}  # by entry, for the last whole report

    async def build(
        self, since: float, carry_over: bool, patches: bool = False, task_id: str | None = None, look: Look = "remote"
    ) -> Report:
        """With `carry_over`, older work that is still to be merged is included."""
        await self.integration_timing.refresh(task_id, fetch=look == "remote")
        report, queue, secrets = Report(since=stamp(since), until=stamp()), self.queue, list(self.store.secrets)
        queued = queue.first(MAX_TASKS)
        waiting = {entry_id(each.task_id, each.options.variant): queue.why(each) for each in queued}
        if task_id:
            night = read_task(self.store, task_id, waiting, secrets)
        else:
            night = await self.store.read_aside(lambda db: read_night(db, report, waiting, secrets, carry_over))
        merges = Merges(self.store)
        only_news = look == "news" or (look == "brief" and len(night) > BUSY_NIGHT)
        earlier = self._looked if only_news and not (task_id or patches) else {}
        branches = Branches(self.store, merges, secrets, patches, earlier)
        with one_moment():
            await asyncio.gather(*map(branches.look_at, sorted(night, key=lambda work: not work.to_merge)))
            if not task_id:  # One task alone cannot tell its clashes with others, so those on record stand.
                forget_clashes(night)
            sort_out(night)
            report.forecasts = await forecasts(merges, [work for work in night if work.to_merge and not task_id])
        if carry_over and not (task_id or patches):
            self._looked = branches.looked
        conclude(self.store, night)
        remember(self.store, [sighting for work in night for sighting in work.sightings.values()])
        for work in night:
            if (work.to_merge or not work.older) and task_id in (None, work.task.id):
                getattr(report, work.section).append(work.entry)
        place = {id: number for number, id in enumerate(id for each in report.forecasts for id in each.order)}
        report.ready.sort(key=lambda entry: place.get(entry.id, len(place)))
        return report


def start_of(since: str | None) -> float:
    """A duration counts back from now, and a time of day or a weekday means the last one."""
    if since is None:
        return time.time() - DAY
    with suppress(VivaError):
        return time.time() - parse_duration(since)
    now = datetime.now(find_zone())
    with suppress(VivaError):
        for back in (0, 1, 7):
            if (start := parse_moment(since, now - timedelta(days=back)).timestamp()) <= now.timestamp():
                return start
    hint = "Give --since a duration of up to ten years, such as 12h, or a past time, such as 22:00 or 'fri 18:00'."
    raise VivaError("INVALID", f"the report cannot start at {since!r:.80}", hint)
