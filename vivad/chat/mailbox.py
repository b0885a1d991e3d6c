"""One chat's messages. Each is on record before it is acknowledged or sent, so a restart loses none."""

import asyncio
import time
from contextlib import suppress

from vivad.chat import queries
from vivad.chat.queries import Kind, Letter
from vivad.model.execution import Execution
from vivad.model.notice import Notice
from vivad.model.redaction import redact
from vivad.protocol.chat import LONGEST_WAIT, Incoming, Outgoing, Received
from vivad.store.store import Store

BURST = 10  # questions, and as many other notices, that are sent one by one within the window
WINDOW = 600  # seconds
_REPEAT_AFTER = 3600  # seconds, before a notice is sent again in the same words


class Mailbox:
    """Its changes belong in a transaction."""

    def __init__(self, store: Store, service: str) -> None:
        self._store, self._service = store, service
        self._news = asyncio.Event()

    def receive(self, message: Received) -> bool:
        self._store.after_commit(self._wake)
        return queries.receive(self._store, self._service, message)

    def respond(self, text: str) -> None:
        queries.put(self._store, self._service, "response", redact(text, self._store.secrets))
        self._store.after_commit(self._wake)

    def tell(self, notice: Notice, paced: bool = True) -> None:
        store, service = self._store, self._service
        if notice.kind == "question":
            queries.put(store, service, "question", notice.text, notice, paced)
        elif not queries.was_sent(store, service, notice, time.time() - _REPEAT_AFTER):
            queries.put(store, service, "notice", notice.text, notice, paced)
        store.after_commit(self._wake)

    def repeat_questions(self) -> int:
        """How many are open."""
        questions = queries.open_questions(self._store, self._service)
        for notice in questions[:BURST]:
            self.tell(notice, paced=False)
        return len(questions)

    async def take(self, after: int) -> list[Incoming]:
        deadline = time.monotonic() + LONGEST_WAIT
        while not (found := queries.unsettled(self._store, self._service, after)) and time.monotonic() < deadline:
            await self._wait(deadline - time.monotonic())
        return found

    async def next(self) -> Letter | None:
        """It stays the next one until it is marked as sent, or its notice is dealt with."""
        deadline = time.monotonic() + LONGEST_WAIT
        while time.monotonic() < deadline:
            due = await self._store.persist(self._due)
            if isinstance(due, Letter):
                return due
            await self._wait(min(due, deadline - time.monotonic()))
        return None

    def outgoing(self, letter: Letter, chat: str) -> Outgoing:
        store, notice = self._store, self._store[Notice].find_id(letter.subject)
        asker = store[Execution].find_id(letter.subject) if letter.kind == "question" else None
        return Outgoing(
            letter.key,
            chat,
            letter.kind,
            redact(asker.question, store.secrets) if asker and asker.question else letter.text,  # a notice's is cut
            hint=notice.hint if notice else "",
            task_id=notice.task_id if notice else None,
            title=redact(store.task_title(notice.task_id), store.secrets) if notice and notice.task_id else None,
            member=store.member_name(notice.member_id) if notice and notice.member_id else None,
            more=letter.more,
        )

    def _due(self) -> Letter | float:
        """Or the seconds until one may be. Past a burst, one message stands for all of that kind that wait."""
        store, service, now, pause = self._store, self._service, time.time(), float(LONGEST_WAIT)
        queries.drop_outdated(store, service)
        if letter := queries.first_unpaced(store, service):
            return letter
        kinds: tuple[Kind, ...] = ("question", "notice")
        for kind in kinds:
            if letter := queries.first_paced(store, service, kind):
                sent = queries.paced_since(store, service, kind, now - WINDOW)
                if len(sent) < BURST:
                    return letter
                if len(sent) == BURST:
                    queries.put(store, service, kind, "", paced=True, more=queries.drop_paced(store, service, kind))
                    return self._due()
                pause = min(pause, sent[-BURST] + WINDOW - now)
        return pause

    async def _wait(self, seconds: float) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await self._news.wait()

    def _wake(self) -> None:
        self._news.set()
        self._news = asyncio.Event()
