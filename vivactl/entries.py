"""Entries of knowledge, for people."""

from typing import Annotated

import typer

from vivactl.text import details, say, table, when
from vivad.protocol.knowledge import EntryView, Origin, ReachedEntry, TracedEntry

Words = Annotated[list[str], typer.Argument(metavar="WORDS")]


def print_stored(entry: EntryView) -> None:
    state = "proposed, and waits for the owner" if entry.status == "proposed" else entry.status
    say(f"{entry.id} ({entry.kind}, {entry.owner_name}) is {state}: {entry.name or entry.title}")
    if entry.supersedes and entry.status == "active":
        say(f"It supersedes {entry.supersedes}.")
    if isinstance(entry, ReachedEntry):
        _print_reach(entry)


def print_entry(entry: EntryView) -> None:
    say(f"{entry.id}  {entry.name + ': ' if entry.name else ''}{entry.title}", "bold")
    trace = entry if isinstance(entry, TracedEntry) else None
    details(
        {
            "Kind": f"{entry.kind} ({entry.owner_name})",
            "Status": entry.status + (f": {entry.ended_for}" if entry.ended_for else ""),
            "Marked": [
                f"{name} {getattr(entry, name)}"
                for name in ("domain", "counterpart", "activity")
                if getattr(entry, name)
            ],
            "Provenance": entry.provenance,
            "Source": _origin(trace.origin if trace else None) or entry.source,
            "Written": when(entry.created_at),
            "Accepted": entry.accepted_for and f"{when(entry.accepted_at)}: {entry.accepted_for}",
            "Supersedes": entry.supersedes and f"{entry.supersedes}: {entry.correction}",
            "Successor": trace and trace.superseded_by,
        }
    )
    say(f"\n{entry.body}\n")
    if entry.status == "proposed":
        say(f"vivactl knowledge accept {entry.id} --reason recurred|surprised|stressed|costly")
        say(f"vivactl knowledge reject {entry.id}")
    elif isinstance(entry, ReachedEntry):
        _print_reach(entry)


def _origin(origin: Origin | None) -> str | None:
    if not origin:
        return None
    if origin.session_id:
        return f"session {origin.session_id} ({origin.tool}): {origin.title}"
    return f"run {origin.execution_id} by {origin.member}, {origin.verdict}: {origin.title}"


def _print_reach(entry: ReachedEntry) -> None:
    if not entry.reached:
        return say("It has reached no run.")
    say(f"Runs reached: {entry.reached}. Used in: {len(entry.used_in)}.")
    rows = (
        (run.execution_id, run.member, when(run.offered_at), run.offered_via, run.used, run.verdict, run.title)
        for run in entry.runs
    )
    return table(rows, ("run", "member", "offered", "via", "used", "outcome", "task"))
