"""Bringing transcripts in: each run's after it ends, and the CLIs' own files on request."""

import asyncio
import os
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from msgspec.structs import asdict

from vivad.agents.transcript import page
from vivad.knowledge import queries
from vivad.knowledge.records import Session
from vivad.knowledge.transcripts import opening_of, transcript_page
from vivad.model.execution import Execution
from vivad.model.home import Home
from vivad.model.team import OWNER, Member
from vivad.protocol.events import SessionImported
from vivad.protocol.session import Imported
from vivad.sandbox.passed import PassedValues
from vivad.store.store import Store
from vivad.system.background import Background
from vivad.system.component import component
from vivad.system.listing import files_below

PASSAGE = 2000  # characters
LONGEST_SESSION = 2_000_000  # characters, after which no more of a transcript is kept
DELAY = 5  # seconds, so that a burst of short runs is read in one go
BATCH = 50
SMALL = 16 << 10  # bytes of log that are read together with others
Pager = Callable[[int], tuple[str, int]]


@component
class Sessions:
    store: Store
    home: Home
    background: Background
    passed_values: PassedValues

    def __post_init__(self) -> None:
        self._lock = asyncio.Lock()
        self._planned = False

    async def catch_up(self) -> None:
        """Return once the transcript of every settled run is in."""
        store = self.store
        async with self._lock:
            while sessions := queries.pending_sessions(store, BATCH):
                runs = [store[Execution].get(str(session.execution_id)) for session in sessions]
                for run in runs:
                    self.passed_values.read(run.spec.passed)  # so that its values are masked after a restart too
                pagers = await asyncio.to_thread(list, map(self._pager, runs))
                small = []
                for session, (pager, size) in zip(sessions, pagers, strict=True):
                    if size > SMALL:
                        await self._read(session, pager)
                    else:
                        small.append((session, pager))
                pages = await asyncio.to_thread(list, ((session, *pager(session.offset)) for session, pager in small))
                await store.persist(partial(self._finish, sessions, pages))

    async def bring_in(self, member: Member, path: Path, secrets: list[str]) -> Imported:
        """Import one file. Of one that is already in, only what has been added since is read."""
        opening = await asyncio.to_thread(opening_of, path, secrets)
        if opening is None:
            return Imported(str(path), "skipped", None, "not a transcript of Claude Code or Codex")
        async with self._lock:
            session = queries.session_of_cli(self.store, opening.tool, opening.cli_session)
            if session and (session.member_id != member.id or session.execution_id):
                detail = f"already a session of {self.store.member_name(session.member_id)}"
                return Imported(str(path), "known", session.id, detail)
            result = "extended" if session else "imported"
            if session is None:
                facts = asdict(opening)
                session = Session(id=self.store[Session].new_id(), member_id=member.id, source=str(path), **facts)
                with self.store.transaction(OWNER):
                    self.store[Session].insert(session)
                    self.store.journal.append(SessionImported.of(session), member)
            before = session.length
            await self._read(session, lambda offset: transcript_page(path, offset, secrets))
        unchanged = result == "extended" and session.length == before
        return Imported(str(path), "known" if unchanged else result, session.id, session.title)

    def note_run(self, run: Execution) -> None:
        store = self.store
        session = Session(
            id=store[Session].new_id(),
            member_id=run.member_id,
            tool=run.tool,
            execution_id=run.id,
            cli_session=run.session_id,
            title=store.task_title(run.task_id),
            started_at=run.started_at,
            pending=True,
        )
        store[Session].insert(session)
        store.after_commit(self.catch_up_later)

    def catch_up_later(self) -> None:
        if not self._planned:
            self._planned = True
            self.background.spawn(self._catch_up_soon())

    async def _catch_up_soon(self) -> None:
        await asyncio.sleep(DELAY)
        self._planned = False
        await self.catch_up()

    def _pager(self, run: Execution) -> tuple[Pager, int]:
        """How to read a run's transcript, and the size of its file."""
        secrets, log = tuple(self.store.secrets), Path(run.output_path)
        if run.options.interactive:  # Its log is only what the terminal showed, so the CLI's own file is better.
            state = self.home.members / run.member_id
            named = files_below(state / run.tool, f"{Path(run.session_id or '?').name}.jsonl")
            # The run could write there, so a link might lead to what is not its member's.
            own = next((path for path in named if path.is_file() and path.resolve().is_relative_to(state)), None)
            if own and os.access(own, os.R_OK):
                return lambda offset: transcript_page(own, offset, secrets), own.stat().st_size
        if not log.is_file():
            return lambda offset: ("", offset), 0
        return lambda offset: page(run.reader, log, offset, False, secrets, True), log.stat().st_size

    async def _read(self, session: Session, pager: Pager) -> None:
        while session.length < LONGEST_SESSION:
            text, offset = await asyncio.to_thread(pager, session.offset)
            if offset <= session.offset:
                return
            await self.store.persist(partial(self._extend, session, text, offset))

    def _finish(self, sessions: list[Session], pages: list[tuple[Session, str, int]]) -> None:
        for session, text, offset in pages:
            self._extend(session, text, offset)
        for session in sessions:
            self.store[Session].update(session, pending=False)

    def _extend(self, session: Session, text: str, offset: int) -> None:
        for passage in _passages(text):
            queries.insert_passage(self.store, session.id, passage)
        self.store[Session].update(session, offset=offset, length=session.length + len(text))


def _passages(text: str) -> Iterator[str]:
    start = 0
    while start < len(text):
        end = start + PASSAGE
        if end < len(text):  # between lines if it can be, or else between words
            end = text.rfind("\n", end - PASSAGE // 2, end) + 1 or text.rfind(" ", end - 100, end) + 1 or end
        yield text[start:end]
        start = end
