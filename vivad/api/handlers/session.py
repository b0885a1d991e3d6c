"""Recovered sessions."""

import asyncio
import sqlite3
from pathlib import Path
from typing import Annotated, Any

from msgspec import Meta

from vivad.api.call import Call
from vivad.api.command import Id, command
from vivad.knowledge.authoring import Whose, member_meant
from vivad.knowledge.index import PASSAGES
from vivad.knowledge.secrets import KnownSecrets
from vivad.knowledge.session import LONGEST_SESSION, Session, find_session, visible_sessions
from vivad.knowledge.session_capture import Sessions
from vivad.knowledge.visibility import Visibility
from vivad.knowledge.words import snippet
from vivad.model.errors import VivaError
from vivad.model.options import Arguments, Few, Text
from vivad.model.team import Member
from vivad.store.store import Store
from vivad.system.component import component

PAGE = 20  # passages
PASSAGES_SEARCHED = 500  # many of the best may be of one session
_SHOWN = ("id", "member_id", "tool", "execution_id", "cli_session", "source", "title", "started_at", "length")


class Import(Arguments):
    member: str
    paths: list[str]


class Listing(Whose, kw_only=True):
    limit: Few = 50


class Search(Whose, kw_only=True):
    words: Text
    limit: Few = 10


class Page(Id):
    passage: Annotated[
        int, Meta(ge=0, le=2**62, description="Start at this passage, as search or `next` gives it.")
    ] = 0


@component
class SessionHandlers:
    store: Store
    known_secrets: KnownSecrets
    sessions: Sessions

    @command("session.import", tool=False)
    async def import_(self, call: Call, args: Import) -> list[dict[str, Any]]:
        """Bring in transcripts of Claude Code and Codex, from files or folders, as a member's. None comes in twice."""
        member = self.store[Member].find(args.member)
        results, secrets = [], await self.known_secrets.gather()
        for file in await asyncio.to_thread(_files, [call.path(given) for given in args.paths]):
            try:
                result = await self.sessions.bring_in(member, file, secrets)
            except OSError as error:
                result = {"result": "failed", "id": None, "detail": error.strerror}
            results.append({"path": str(file)} | result)
        return results

    @command("session.list", needs="anyone")
    async def list_(self, call: Call, args: Listing) -> list[dict[str, Any]]:
        """Sessions, the latest to come in first. A run sees only its own member's."""
        member = member_meant(call, args.member)
        await self.sessions.catch_up()
        clause = f"{'member_id = ?' if member else '? IS NULL'} ORDER BY rowid DESC LIMIT ?"
        return [
            _view(call, each)
            for each in visible_sessions(self.store, Visibility(call.caller), clause, member, args.limit)
        ]

    @command("session.search", needs="anyone")
    async def search(self, call: Call, args: Search) -> list[dict[str, Any]]:
        """The sessions that best fit some words. They are what happened once, not checked knowledge."""
        sight, member = Visibility(call.caller), member_meant(call, args.member)
        seen, given = sight.sessions()
        filter = f"{seen} AND coalesce(sessions.member_id = ?, 1)", [*given, member]

        def best(db: sqlite3.Connection) -> dict[str, dict[str, Any]]:
            found: dict[str, dict[str, Any]] = {}
            for seq in PASSAGES.search(db, args.words, [member] if member else None, filter, PASSAGES_SEARCHED):
                id, text = db.execute("SELECT session_id, text FROM passages WHERE seq = ?", (seq,)).fetchone()
                if id not in found and len(found) < args.limit:
                    found[id] = {"passage": seq, "snippet": snippet(text, args.words)}
            return found

        await self.sessions.catch_up()
        return [
            _view(call, self.store[Session].get(id)) | hit for id, hit in (await self.store.read_aside(best)).items()
        ]

    @command("session.show", needs="anyone")
    async def show(self, call: Call, args: Page) -> dict[str, Any]:
        """A page of a session's transcript, by its id or its execution's. Ask again from `next` until that is null."""
        await self.sessions.catch_up()
        session = find_session(self.store, Visibility(call.caller), args.id)
        select = "SELECT seq, text FROM passages WHERE session_id = ? AND seq >= ? ORDER BY seq LIMIT ?"
        rows = self.store.execute(select, session.id, args.passage, PAGE + 1).fetchall()
        text = "".join(text for _, text in rows[:PAGE])
        return _view(call, session) | {"text": text, "next": rows[PAGE][0] if len(rows) > PAGE else None}


def _files(paths: list[Path]) -> list[Path]:
    files = []
    for path in paths:
        found = [path] if path.is_file() else sorted(file for file in path.rglob("*.jsonl") if file.is_file())
        if not found:
            hint = "Claude Code keeps them in ~/.claude/projects, and Codex in ~/.codex/sessions."
            raise VivaError("NOT_FOUND", f"there is no .jsonl transcript at {path}", hint)
        files += found
    return list(dict.fromkeys(files))


def _view(call: Call, session: Session) -> dict[str, Any]:
    view = {name: getattr(session, name) for name in _SHOWN}
    return view | {"member": call.store.member_name(session.member_id), "cut": session.length >= LONGEST_SESSION}
