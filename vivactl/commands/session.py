"""Transcripts of agent sessions, each its member's own."""

from collections import Counter
from typing import Any

import typer
from msgspec.structs import replace

from vivactl.client import ask
from vivactl.derive import prints, shown, takes
from vivactl.entries import Words
from vivactl.text import say, table, when
from vivactl.waiting import Outcome, WaitFlag, print_started, started, succeeded
from vivad.protocol.session import (
    IMPORT,
    LIST,
    RESUME,
    SEARCH,
    SHOW,
    Found,
    Imported,
    OneSession,
    Page,
    Resuming,
    Search,
    SessionView,
)

app = typer.Typer()


@prints(IMPORT, app, lambda files: any(it.id for it in files) and all(it.result != "failed" for it in files))
def _print_imported(results: list[Imported]) -> None:
    notable = [each for each in results if each.result != "known" or len(results) <= 10]
    for each in notable:
        say(f"{each.result:<8}  {each.id or each.path}  {each.detail}")
    say(", ".join(f"{count} {result}" for result, count in Counter(each.result for each in results).items()) + ".")


@prints(LIST, app)
def _print_list(sessions: list[SessionView]) -> None:
    rows = ((s.id, s.member, s.tool, when(s.started_at), s.execution_id, s.title) for s in sessions)
    table(rows, ("id", "member", "tool", "started", "run", "title"), "No sessions.")


def _print_heading(session: SessionView) -> None:
    say(f"{session.id}  {session.member}, {session.tool}, {when(session.started_at)}: {session.title}", "bold")


def _print_found(sessions: list[Found]) -> None:
    for session in sessions:
        _print_heading(session)
        say(f"    {session.snippet}")
    if not sessions:
        say("Nothing fits those words.")


def _print(session: Page) -> None:
    _print_heading(session)
    say(session.text.rstrip())
    if session.cut:
        say("The rest of it was too long to keep.", "dim")


@app.command()
@shown(_print_found, help=SEARCH.help)
@takes(Search, without=("words",))
def search(given: dict[str, Any], words: Words) -> list[Found]:
    return ask(SEARCH, Search(words=" ".join(words), **given))


@app.command()
@shown(_print)
@takes(OneSession, without=("passage",))
def show(args: OneSession) -> Page:
    """Print a session's transcript."""
    pages = [ask(SHOW, args)]
    while passage := pages[-1].next:
        pages.append(ask(SHOW, replace(args, passage=passage)))
    return replace(pages[-1], text="".join(page.text for page in pages))


@app.command()
@shown(print_started, succeeded, RESUME.help)
@takes(Resuming)
def resume(args: Resuming, wait: WaitFlag = False) -> Outcome:
    return started(ask(RESUME, args), wait)
