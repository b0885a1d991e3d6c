"""Entries of knowledge, for people."""

from typing import Annotated

import typer

from vivactl.client import Record
from vivactl.declare import completer, members
from vivactl.text import details, say, table, when

EntryId = Annotated[str, typer.Argument(metavar="ID", autocompletion=completer("knowledge.list", "id"))]
MemberOption = Annotated[str | None, typer.Option(help="The member.", autocompletion=members)]
Words = Annotated[list[str], typer.Argument(metavar="WORDS")]
Mark = Annotated[str | None, typer.Option(help="Leave it out of runs that are engaged in another.")]


def print_entries(entries: list[Record], empty: str = "No entries.") -> None:
    rows = (
        (each["id"], each["kind"], each["owner_name"], each["name"] or each["title"], each["body"]) for each in entries
    )
    table(rows, ("id", "kind", "owner", "title", "body"), empty)


def print_stored(entry: Record) -> None:
    state = "proposed, and waits for the owner" if entry["status"] == "proposed" else entry["status"]
    say(f"{entry['id']} ({entry['kind']}, {entry['owner_name']}) is {state}: {entry['name'] or entry['title']}")
    if entry["supersedes"] and entry["status"] == "active":
        say(f"It supersedes {entry['supersedes']}.")
    if "runs" in entry:
        _print_reach(entry)


def print_entry(entry: Record) -> None:
    say(f"{entry['id']}  {entry['name'] + ': ' if entry['name'] else ''}{entry['title']}", "bold")
    details(
        {
            "Kind": f"{entry['kind']} ({entry['owner_name']})",
            "Status": entry["status"] + (f": {entry['ended_for']}" if entry["ended_for"] else ""),
            "Marked": [f"{name} {entry[name]}" for name in ("domain", "counterpart", "activity") if entry[name]],
            "Provenance": entry["provenance"],
            "Source": _origin(entry.get("origin")) or entry["source"],
            "Written": when(entry["created_at"]),
            "Accepted": entry["accepted_for"] and f"{when(entry['accepted_at'])}: {entry['accepted_for']}",
            "Supersedes": entry["supersedes"] and f"{entry['supersedes']}: {entry['correction']}",
            "Successor": entry.get("superseded_by"),
        }
    )
    say(f"\n{entry['body']}\n")
    if entry["status"] == "proposed":
        say(f"vivactl knowledge accept {entry['id']} --reason recurred|surprised|stressed|costly")
        say(f"vivactl knowledge reject {entry['id']}")
    elif "runs" in entry:
        _print_reach(entry)


def _origin(origin: Record | None) -> str | None:
    if not origin:
        return None
    if "session_id" in origin:
        return f"session {origin['session_id']} ({origin['tool']}): {origin['title']}"
    return f"run {origin['execution_id']} by {origin['member']}, {origin['verdict']}: {origin['title']}"


def _print_reach(entry: Record) -> None:
    if not entry["reached"]:
        return say("It has reached no run.")
    say(f"Runs reached: {entry['reached']}. Used in: {len(entry['used_in'])}.")
    rows = (
        (
            run["execution_id"],
            run["member"],
            when(run["offered_at"]),
            run["offered_via"],
            run["used"],
            run["verdict"],
            run["title"],
        )
        for run in entry["runs"]
    )
    return table(rows, ("run", "member", "offered", "via", "used", "outcome", "task"))
