"""Messages are written in the transaction of what they tell, and sent afterwards, so a restart loses none."""

import asyncio
import time
from functools import partial

from viva_supervisor.platform import Platform
from vivad.followup.auto_continue import continuation_of
from vivad.model.execution import Execution
from vivad.model.home import Home
from vivad.model.language import colon, english, notice_text, retold, speaking, tr
from vivad.model.notice import NextStep, Notice, held_subject
from vivad.model.record import stamp
from vivad.model.redaction import redact
from vivad.model.review_rules import conclusion_of
from vivad.model.settings import NOTIFY_SUCCESSES
from vivad.notify import queries
from vivad.notify.apprise_process import deliver
from vivad.notify.messages import REPORT, Bundle, next_bundle
from vivad.protocol.events import NotificationExpired, NotificationFailed, NotificationRefused, NotificationSent
from vivad.store.language import OwnersLanguage
from vivad.store.store import Store
from vivad.system.background import Background
from vivad.system.component import component
from vivad.system.private import read_private, write_private

BODY_LIMIT = 16_000
KEPT_DAYS = 7
# In seconds. The pause doubles from the first up to one of the others.
FIRST_PAUSE, STORM_PAUSE, RETRY_PAUSE = 0.5, 60, 600
_FAILURES_TO_NOTICE = 3
_TITLES = {
    "failure": english("a run failed"),
    "question": english("an agent has a question"),
    "success": english("a run succeeded"),
    "delivery": english("a delivery needs you"),
    "held": english("a task is held"),
    "hold": english("work is on hold"),
    "schedule_paused": english("a schedule is paused"),
    "schedule_held": english("a schedule waits for you to merge"),
    "schedule_failed": english("a schedule could not start"),
    "proposal": english("a member proposes knowledge"),
    "disk": english("the disk is nearly full"),
    "database": english("the database needs you"),
    "import": english("an imported home waits for you"),
    "upgrade": english("an upgrade failed"),
    "notification": english("notifications are not getting through"),
}


@component
class Outbox:
    store: Store
    home: Home
    background: Background
    platform: Platform
    language: OwnersLanguage

    def __post_init__(self) -> None:
        self.targets = read_private(self.home.targets, "Delete it, and run `vivactl notify add`.")  # URLs by name
        self.problems: dict[str, str] = {}  # why a target's last delivery failed
        self._sending: dict[str, asyncio.Task[None]] = {}
        self.store.secrets.keep([url for url in self.targets.values() if "://" in url])

    def send_report(self, title: str, text: str) -> None:
        """In the open transaction. It takes the place of a report that is still unsent."""
        self._write(REPORT, REPORT, title, text)

    def set_target(self, name: str, url: str | None) -> None:
        """None removes it. What waits for a target goes to its new URL."""
        targets = {each: address for each, address in (self.targets | {name: url}).items() if address}
        write_private(self.home.targets, targets)
        self.targets = targets
        self.store.secrets.keep([url] if url and "://" in url else [])
        with self.store.transaction():
            if url is None:
                queries.delete_all(self.store, name)
        self.retry(name)

    def retry(self, name: str) -> None:
        """Forget a target's failures, and send what waits for it now."""
        if self.problems.pop(name, None) and (waiting := self._sending.pop(name, None)):
            waiting.cancel()
        with self.store.transaction():
            self.store.notices.clear(f"notify:{name}")
        self.wake()

    def unsent(self, name: str) -> int:
        return sum(count for count, _ in queries.waiting(self.store, name).values())

    def tell_of_notice(self, notice: Notice) -> None:
        if self.targets:
            with speaking(self.language.current):
                text = notice_text(notice.kind, notice.text)
            self._tell(notice.id, notice.kind, notice, text, notice.hint)

    def tell_of_success(self, execution: Execution) -> None:
        if self.targets and execution.success and self.store.settings[NOTIFY_SUCCESSES]:
            if continuation_of(self.store, execution) or (execution.review and conclusion_of(execution) != "pass"):
                return
            if self.store[Notice].find_id(held_subject(execution.subject)):  # which has told of its end
                return
            with speaking(self.language.current):
                text = execution.summary or tr("Done.")
            self._tell(execution.id, "success", execution, text, NextStep("show", execution.id).hint)

    def _tell(self, subject: str, kind: str, about: Notice | Execution, text: str, hint: str) -> None:
        member = about.member_id and self.store.member_name(about.member_id)
        task = about.task_id and self.store.task_title(about.task_id)
        with speaking(self.language.current):
            whose = colon(member, task) if member and task else member or task
            lines = (whose, redact(text, self.store.secrets)[:1000], f"→ {retold(hint)}")
        what = _TITLES.get(kind, english(f"needs you ({kind})"))
        # The title is Viva's own words, since some services put it in a header.
        self._write(subject, kind, f"Viva: {what}", "\n".join(filter(None, lines)))

    def _write(self, subject: str, kind: str, title: str, body: str) -> None:
        store, body = self.store, redact(body, self.store.secrets)[:BODY_LIMIT]
        for target in self.targets:
            if subject != f"notify:{target}":
                queries.put(store, target, subject, kind, title, body)
        store.after_commit(self.wake)

    def wake(self) -> None:
        for name in self.targets:
            if name not in self._sending or self._sending[name].done():
                self._sending[name] = self.background.spawn(self._send_all(name))

    async def _send_all(self, name: str) -> None:
        """The pause grows for as long as messages keep coming or failing, which groups a storm."""
        store, pause, failures = self.store, FIRST_PAUSE, 0
        await asyncio.sleep(pause)
        while name in self.targets and (bundle := next_bundle(store, name, self.language.current)):
            problem = await deliver(url := self.targets[name], bundle.message, self.platform)
            # If the bare message gets through, the text is what it refuses.
            if problem and failures and not await deliver(url, bundle.bare, self.platform):
                problem = await self._send_apart(name, url, bundle)
            if problem:
                failures += 1
                self.problems[name] = problem
                await store.persist(partial(self._record_failure, name, problem, failures))
            else:
                pause, failures = FIRST_PAUSE if failures else pause, 0
                self.problems.pop(name, None)
                await store.persist(partial(self._record_delivery, name, bundle))
            pause = min(2 * pause, RETRY_PAUSE if failures else STORM_PAUSE)
            await asyncio.sleep(pause)

    async def _send_apart(self, name: str, url: str, bundle: Bundle) -> str | None:
        """What the service still refuses is given up, unless it has stopped taking anything."""
        refusals = [problem for part in bundle.parts if (problem := await deliver(url, part, self.platform))]
        if len(refusals) == len(bundle.parts) > 1 and (problem := await deliver(url, bundle.bare, self.platform)):
            return problem
        if refusals:
            refused = NotificationRefused(target=name, count=len(refusals), problem=refusals[0])
            await self.store.persist(partial(self.store.journal.append, refused))
        return None

    def _record_delivery(self, name: str, bundle: Bundle) -> None:
        count = sum(queries.delete_sent(self.store, name, kind, bundle.last) for kind in bundle.kinds)
        self.store.journal.append(NotificationSent(target=name, title=bundle.title, count=count))
        self.store.notices.clear(f"notify:{name}")

    def _record_failure(self, name: str, problem: str, failures: int) -> None:
        if expired := queries.delete_older(self.store, name, stamp(time.time() - KEPT_DAYS * 86400)):
            self.store.journal.append(NotificationExpired(target=name, count=expired))
        if failures == 1:
            self.store.journal.append(NotificationFailed(target=name, problem=problem))
        if failures == _FAILURES_TO_NOTICE and name in self.targets:
            text = english(f"Notifications do not reach {name}, and are being retried: {problem}")
            self.store.notices.post(f"notify:{name}", "notification", text, NextStep("test_target", name))
