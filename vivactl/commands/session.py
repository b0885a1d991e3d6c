"""Transcripts of agent sessions, each its member's own."""

from collections import Counter
from typing import Annotated, Any

import typer

from vivactl.client import Record, call
from vivactl.declare import Limit, members, shown
from vivactl.entries import MemberOption, Words
from vivactl.text import say, table, when

app = typer.Typer()


def _print_imported(results: list[Record]) -> None:
    notable = [each for each in results if each["result"] != "known" or len(results) <= 10]
    for each in notable:
        say(f"{each['result']:<8}  {each['id'] or each['path']}  {each['detail']}")
    say(", ".join(f"{count} {result}" for result, count in Counter(each["result"] for each in results).items()) + ".")


def _all_in(results: list[Record]) -> bool:
    return any(each["id"] for each in results) and all(each["result"] != "failed" for each in results)


def _print_list(sessions: list[Record]) -> None:
    rows = ((s["id"], s["member"], s["tool"], when(s["started_at"]), s["execution_id"], s["title"]) for s in sessions)
    table(rows, ("id", "member", "tool", "started", "run", "title"), "No sessions.")


def _print_heading(session: Record) -> None:
    say(
        f"{session['id']}  {session['member']}, {session['tool']}, {when(session['started_at'])}: {session['title']}",
        "bold",
    )


def _print_found(sessions: list[Record]) -> None:
    for session in sessions:
        _print_heading(session)
        say(f"    {session['snippet']}")
    if not sessions:
        say("Nothing fits those words.")


def _print(session: Record) -> None:
    _print_heading(session)
    say(session["text"].rstrip())
    if session["cut"]:
        say("The rest of it was too long to keep.", "dim")


@app.command("import")
@shown(_print_imported, _all_in)
def import_(
    paths: Annotated[
        list[str], typer.Argument(help="Files, or folders such as ~/.claude/projects or ~/.codex/sessions.")
    ],
    member: Annotated[str, typer.Option(help="Whose they become.", autocompletion=members)],
) -> Any:
    """Bring in transcripts of Claude Code and Codex, redacted, once each."""
    return call("session.import", paths=paths, member=member)


@app.command("list")
@shown(_print_list)
def list_(member: MemberOption = None, limit: Limit = None) -> Any:
    """List sessions."""
    return call("session.list", member=member, limit=limit)


@app.command()
@shown(_print_found)
def search(words: Words, member: MemberOption = None, limit: Limit = None) -> Any:
    """Find sessions, the best first."""
    return call("session.search", words=" ".join(words), member=member, limit=limit)


@app.command()
@shown(_print)
def show(id: Annotated[str, typer.Argument(help="A session, or an execution.")]) -> Any:
    """Print a session's transcript."""
    pages = [call("session.show", id=id)]
    while pages[-1]["next"]:
        pages.append(call("session.show", id=id, passage=pages[-1]["next"]))
    return pages[-1] | {"text": "".join(page["text"] for page in pages)}
