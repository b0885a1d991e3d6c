"""Sends the report as a notification once a day. One that came due while the machine slept is sent on waking."""

import time
from functools import partial

from vivad.model.errors import VivaError
from vivad.model.moments import parse_clock
from vivad.model.report import Report
from vivad.model.report_words import headline, lines
from vivad.model.zones import find_zone
from vivad.notify.outbox import Outbox
from vivad.report.building import DAY, build_report
from vivad.schedule.cron import Cron
from vivad.store.settings import Setting
from vivad.viva import Viva


def _rule(clock: str | None) -> Cron:
    try:
        at = parse_clock((clock or "").strip().lower())
    except ValueError as error:
        raise VivaError("INVALID", f"{clock!r:.80} is not a time of day: {error}", "Write it as 07:30.") from None
    return Cron(f"{at.minute} {at.hour} * * *", find_zone().key)


def _note(viva: Viva, clock: str | None) -> str | None:
    return "It has nowhere to go yet: `vivactl notify add URL`." if clock and not viva[Outbox].targets else None


AT = Setting[str | None]("daily_report", str | None, None, "When to send the report, such as 07:30.", _rule, _note)


class DailyReport:
    def __init__(self, viva: Viva) -> None:
        self._viva = viva
        self._sending = False
        viva.hooks.ready.append(self._arm)
        viva.hooks.configured.append(self._arm)

    def _arm(self) -> None:
        viva, clock = self._viva, self._viva.settings[AT]
        viva.alarms.clear(AT.key)
        if viva.store.value("SELECT id FROM daily_report") != clock:
            with viva.store.transaction():
                viva.store.execute("DELETE FROM daily_report")
                viva.store.execute("INSERT INTO daily_report SELECT ?1, ?2 WHERE ?1 IS NOT NULL", clock, time.time())
        through = viva.store.value("SELECT through FROM daily_report")
        if clock and not self._sending and (due := _rule(clock).after(through)):
            viva.alarms.set(AT.key, due, lambda: viva.spawn(self._send(through)))

    async def _send(self, through: float) -> None:
        self._sending, now = True, time.time()
        try:
            report = await build_report(self._viva, min(through, now - DAY), carry_over=True)
            await self._viva.store.persist(partial(self._post, report, now))
        except Exception:
            self._viva.alarms.set(AT.key, now + 600, self._arm)
            raise
        finally:
            self._sending = False
        self._arm()

    def _post(self, report: Report, now: float) -> None:
        self._viva.store.execute("UPDATE daily_report SET through = ?", now)
        self._viva[Outbox].send_report(f"Viva: {headline(report)}", "\n".join(text for text, _ in lines(report)))
