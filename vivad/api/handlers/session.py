"""Recovered sessions."""

import asyncio
from pathlib import Path
from typing import TypeVar

from vivad.api.call import Call
from vivad.api.command import handles
from vivad.api.knowledge import member_meant
from vivad.knowledge import queries
from vivad.knowledge.records import Session
from vivad.knowledge.secrets import KnownSecrets
from vivad.knowledge.session_capture import LONGEST_SESSION, Sessions
from vivad.model.errors import VivaError
from vivad.model.team import Member
from vivad.protocol import session as protocol
from vivad.protocol.command import reply_from
from vivad.store.store import Store
from vivad.store.words import snippet
from vivad.system.component import component
from vivad.system.listing import files_below

PAGE = 20  # passages
_View = TypeVar("_View", bound=protocol.SessionView)


@component
class SessionHandlers:
    store: Store
    known_secrets: KnownSecrets
    sessions: Sessions

    @handles(protocol.IMPORT)
    async def import_(self, call: Call, args: protocol.Import) -> list[protocol.Imported]:
        member = self.store[Member].find(args.member)
        results, secrets = [], await self.known_secrets.gather()
        for file in await asyncio.to_thread(_files, [call.path(given) for given in args.paths]):
            try:
                results.append(await self.sessions.bring_in(member, file, secrets))
            except OSError as error:
                results.append(protocol.Imported(str(file), "failed", None, error.strerror))
        return results

    @handles(protocol.LIST)
    async def list_(self, call: Call, args: protocol.Listing) -> list[protocol.SessionView]:
        member = member_meant(call, args.member)
        await self.sessions.catch_up()
        return [
            _view(protocol.SessionView, call, each) for each in queries.newest_sessions(self.store, member, args.limit)
        ]

    @handles(protocol.SEARCH)
    async def search(self, call: Call, args: protocol.Search) -> list[protocol.Found]:
        member = member_meant(call, args.member)
        await self.sessions.catch_up()
        best = await self.store.read_aside(lambda db: queries.best_passages(db, member, args.words))
        return [
            _view(protocol.Found, call, self.store[Session].get(id), passage=seq, snippet=snippet(text, args.words))
            for id, (seq, text) in list(best.items())[: args.limit]
        ]

    @handles(protocol.SHOW)
    async def show(self, call: Call, args: protocol.OneSession) -> protocol.Page:
        await self.sessions.catch_up()
        session = queries.find_session(self.store, member_meant(call, None), args.id)
        rows = queries.passages(self.store, session.id, args.passage, PAGE + 1)
        text = "".join(text for _, text in rows[:PAGE])
        return _view(protocol.Page, call, session, text=text, next=rows[PAGE][0] if len(rows) > PAGE else None)


def _files(paths: list[Path]) -> list[Path]:
    files = []
    for path in paths:
        found = [path] if path.is_file() else sorted(file for file in files_below(path, ".jsonl") if file.is_file())
        if not found:
            hint = "Claude Code keeps them in ~/.claude/projects, and Codex in ~/.codex/sessions."
            raise VivaError("NOT_FOUND", f"there is no .jsonl transcript at {path}", hint)
        files += found
    return list(dict.fromkeys(files))


def _view(view: type[_View], call: Call, session: Session, **others: object) -> _View:
    member = call.store.member_name(session.member_id)
    return reply_from(view, session, member=member, cut=session.length >= LONGEST_SESSION, **others)
