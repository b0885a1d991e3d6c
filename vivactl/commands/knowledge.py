"""What the team knows, and where it came from."""

from typing import Any

import typer

from vivactl.client import ask
from vivactl.derive import prints, shown, takes
from vivactl.entries import Words, print_entry, print_stored
from vivactl.text import say, table
from vivad.protocol import knowledge
from vivad.protocol.knowledge import ListedEntry

app = typer.Typer()
prints(knowledge.ADD, app)(print_stored)
prints(knowledge.SUPERSEDE, app)(print_stored)
prints(knowledge.ACCEPT, app)(print_stored)
prints(knowledge.REJECT, app)(print_stored)
prints(knowledge.RETRACT, app)(print_stored)
prints(knowledge.SHOW, app)(print_entry)


def _print_found(entries: list[ListedEntry]) -> None:
    for entry in entries:
        say(f"{entry.id}  {entry.title}  ({entry.kind}, {entry.owner_name})", "bold")
        body = " ".join(entry.body.split())
        say(f"    {body[:300]}{'…' * (len(body) > 300)}")
    if not entries:
        say("Nothing fits those words.")


@app.command()
@shown(_print_found, help=knowledge.SEARCH.help)
@takes(knowledge.Search, without=("words",))
def search(given: dict[str, Any], words: Words) -> list[ListedEntry]:
    return ask(knowledge.SEARCH, knowledge.Search(words=" ".join(words), **given))


def _entries(entries: list[ListedEntry], empty: str = "No entries.") -> None:
    rows = ((it.id, it.kind, it.owner_name, it.name or it.title, it.body) for it in entries)
    table(rows, ("id", "kind", "owner", "title", "body"), empty)


prints(knowledge.LIST, app)(_entries)
prints(knowledge.PROPOSALS, app)(lambda entries: _entries(entries, "No proposals."))
prints(knowledge.USED, app)(lambda it: say(f"Recorded that {it.execution_id} used {it.id}, which is {it.status}."))
