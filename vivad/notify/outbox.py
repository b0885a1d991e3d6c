"""Letters are written in the transaction of what they tell, and sent afterwards, so a restart loses none."""

import asyncio
import time
from functools import partial

from vivad.api.views import member_name, task_title
from vivad.model.execution import Execution, Notice
from vivad.model.record import stamp
from vivad.model.redaction import redact
from vivad.notify.apprise_process import deliver
from vivad.notify.messages import REPORT, Bundle, next_bundle
from vivad.store.settings import Setting
from vivad.system.private import read_private, write_private
from vivad.viva import Viva

SUCCESSES = Setting("notify_successes", bool, False, "Whether successful runs are notified too: on or off.")
BODY_LIMIT = 16_000
KEPT_DAYS = 7
# In seconds. The pause doubles from the first up to one of the others.
FIRST_PAUSE, STORM_PAUSE, RETRY_PAUSE = 0.5, 60, 600
_FAILURES_TO_NOTICE = 3
_UNDELIVERED = "notification"
_TITLES = {
    "failure": "a run failed",
    "question": "an agent has a question",
    "success": "a run succeeded",
    "hold": "work is on hold",
    "schedule_paused": "a schedule is paused",
    "schedule_held": "a schedule waits for you to merge",
    "schedule_failed": "a schedule could not start",
    "proposal": "a member proposes knowledge",
    "disk": "the disk is nearly full",
    "database": "the database needs you",
    "import": "an imported home waits for you",
    "upgrade": "an upgrade failed",
    _UNDELIVERED: "notifications are not getting through",
}


class Outbox:
    def __init__(self, viva: Viva) -> None:
        self._viva = viva
        self.targets = read_private(viva.home.targets, "Delete it, and run `vivactl notify add`.")  # URLs by name
        self.problems: dict[str, str] = {}  # why a target's last delivery failed
        self._sending: dict[str, asyncio.Task[None]] = {}
        viva.keep_secret([url for url in self.targets.values() if "://" in url])
        viva.hooks.noticed.append(self._on_notice)
        viva.hooks.settled.append(self._on_settled)
        viva.hooks.ready.append(self._wake)

    def send_report(self, title: str, text: str) -> None:
        """In the open transaction. It takes the place of a report that is still unsent."""
        self._write(REPORT, REPORT, title, text)

    def set_target(self, name: str, url: str | None) -> None:
        """None removes it. What waits for a target goes to its new URL."""
        viva = self._viva
        targets = {each: address for each, address in (self.targets | {name: url}).items() if address}
        write_private(viva.home.targets, targets)
        self.targets = targets
        viva.keep_secret([url] if url and "://" in url else [])
        with viva.store.transaction():
            if url is None:
                viva.store.execute("DELETE FROM letters WHERE target = ?", name)
        self.retry(name)

    def retry(self, name: str) -> None:
        """Forget a target's failures, and send what waits for it now."""
        if self.problems.pop(name, None) and (waiting := self._sending.pop(name, None)):
            waiting.cancel()
        with self._viva.store.transaction():
            self._viva.notices.clear(f"notify:{name}")
        self._wake()

    def unsent(self, name: str) -> int:
        count: int = self._viva.store.value("SELECT count(*) FROM letters WHERE target = ?", name)
        return count

    def _on_notice(self, notice: Notice) -> None:
        if self.targets:
            self._tell(notice.id, notice.kind, notice, notice.text, notice.hint)

    def _on_settled(self, execution: Execution) -> None:
        if self.targets and execution.success and self._viva.settings[SUCCESSES]:
            self._tell(execution.id, "success", execution, execution.summary or "Done.", f"vivactl show {execution.id}")

    def _tell(self, subject: str, kind: str, about: Notice | Execution, text: str, hint: str) -> None:
        member = about.member_id and member_name(self._viva, about.member_id)
        task = about.task_id and task_title(self._viva, about.task_id)
        lines = (": ".join(filter(None, (member, task))), redact(text, self._viva.secrets)[:1000], f"→ {hint}")
        # The title is Viva's own words, since some services put it in a header.
        self._write(subject, kind, f"Viva: {_TITLES.get(kind, f'needs you ({kind})')}", "\n".join(filter(None, lines)))

    def _write(self, subject: str, kind: str, title: str, body: str) -> None:
        store, body = self._viva.store, redact(body, self._viva.secrets)[:BODY_LIMIT]
        for target in self.targets:
            if subject != f"notify:{target}":
                values = (target, subject, kind, title, body, stamp())
                store.execute("REPLACE INTO letters VALUES (NULL, ?, ?, ?, ?, ?, ?)", *values)
        store.after_commit(self._wake)

    def _wake(self) -> None:
        for name in self.targets:
            if name not in self._sending or self._sending[name].done():
                self._sending[name] = self._viva.spawn(self._send_all(name))

    async def _send_all(self, name: str) -> None:
        """The pause grows for as long as letters keep coming or failing, which groups a storm."""
        store, pause, failures = self._viva.store, FIRST_PAUSE, 0
        await asyncio.sleep(pause)
        while name in self.targets and (bundle := next_bundle(store, name)):
            if problem := await deliver(self.targets[name], bundle.message):
                failures += 1
                self.problems[name] = problem
                await store.persist(partial(self._record_failure, name, problem, failures))
            else:
                pause, failures = FIRST_PAUSE if failures else pause, 0
                self.problems.pop(name, None)
                await store.persist(partial(self._record_delivery, name, bundle))
            pause = min(2 * pause, RETRY_PAUSE if failures else STORM_PAUSE)
            await asyncio.sleep(pause)

    def _record_delivery(self, name: str, bundle: Bundle) -> None:
        delete = "DELETE FROM letters WHERE target = ? AND kind = ? AND seq <= ?"
        count = sum(self._viva.store.execute(delete, name, kind, bundle.last).rowcount for kind in bundle.kinds)
        self._viva.journal.append("notification.sent", target=name, title=bundle.message.title, count=count)
        self._viva.notices.clear(f"notify:{name}")

    def _record_failure(self, name: str, problem: str, failures: int) -> None:
        viva, oldest = self._viva, stamp(time.time() - KEPT_DAYS * 86400)
        if expired := viva.store.execute("DELETE FROM letters WHERE target = ? AND at < ?", name, oldest).rowcount:
            viva.journal.append("notification.expired", target=name, count=expired)
        if failures == 1:
            viva.journal.append("notification.failed", target=name, problem=problem)
        if failures == _FAILURES_TO_NOTICE and name in self.targets:
            text = f"Notifications do not reach {name}, and are being retried: {problem}"
            viva.notices.post(f"notify:{name}", _UNDELIVERED, text, f"vivactl notify test {name}")
