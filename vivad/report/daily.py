"""Sends the report as a notification once a day. One that came due while the machine slept is sent on waking."""

import time
from functools import partial

from vivad.model.cron import Cron
from vivad.model.digest import digest
from vivad.model.language import english, speaking
from vivad.model.report import Report
from vivad.model.report_words import tally
from vivad.model.settings import DAILY_REPORT, time_of_day
from vivad.model.zones import find_zone
from vivad.notify.outbox import Outbox
from vivad.report import queries
from vivad.report.building import DAY, Reports
from vivad.store.store import Store
from vivad.system.alarms import Alarms
from vivad.system.background import Background
from vivad.system.component import component


def _rule(clock: str) -> Cron:
    at = time_of_day(clock)
    return Cron(f"{at.minute} {at.hour} * * *", find_zone().key)


@component
class DailyReport:
    store: Store
    background: Background
    alarms: Alarms
    outbox: Outbox
    reports: Reports

    def __post_init__(self) -> None:
        self._sending = False

    def note_on_time(self, clock: str | None) -> str | None:
        return (
            english("It has nowhere to go yet: `vivactl notify add URL`.")
            if clock and not self.outbox.targets
            else None
        )

    def arm(self) -> None:
        clock = self.store.settings[DAILY_REPORT]
        self.alarms.clear(DAILY_REPORT.key)
        if queries.daily_report(self.store)[0] != clock:
            with self.store.transaction():
                queries.set_daily_report(self.store, clock, time.time())
        _, through = queries.daily_report(self.store)
        if clock and not self._sending and (due := _rule(clock).after(through)):
            self.alarms.set(DAILY_REPORT.key, due, lambda: self.background.spawn(self._send(through)))

    async def _send(self, through: float) -> None:
        self._sending, now = True, time.time()
        try:
            report = await self.reports.build(min(through, now - DAY), carry_over=True)
            await self.store.persist(partial(self._post, report, now))
        except Exception:
            self.alarms.set(DAILY_REPORT.key, now + 600, self.arm)
            raise
        finally:
            self._sending = False
        self.arm()

    def _post(self, report: Report, now: float) -> None:
        queries.set_daily_report(self.store, queries.daily_report(self.store)[0], now)
        with speaking(self.outbox.language.current):
            text = digest(report)
        self.outbox.send_report(english(f"Viva: {', '.join(tally(report))}"), text)
