"""What the team knows, and where it came from."""

from typing import Annotated, Any

import typer

from vivactl.client import Record, call
from vivactl.declare import Limit, shown, text_of, with_options
from vivactl.entries import EntryId, Mark, Words, print_entries, print_entry, print_stored
from vivactl.text import say
from vivad.model.knowledge import KnowledgeKind, Reason, Selection

app = typer.Typer()
Body = Annotated[str, typer.Option(metavar="TEXT", help="The entry itself, or - for standard input.")]
Provenance = Annotated[str, typer.Option(help="How this is known: a file, a run, something that was said.")]
_WHY = "It recurred, surprised, was stressed, or is costly to work out again."


def _print_found(entries: list[Record]) -> None:
    for entry in entries:
        say(f"{entry['id']}  {entry['title']}  ({entry['kind']}, {entry['owner_name']})", "bold")
        body = " ".join(entry["body"].split())
        say(f"    {body[:300]}{'…' * (len(body) > 300)}")
    if not entries:
        say("Nothing fits those words.")


@app.command()
@shown(print_stored)
def add(
    kind: Annotated[KnowledgeKind, typer.Option()],
    title: Annotated[str, typer.Option()],
    body: Body,
    provenance: Provenance,
    member: Annotated[str | None, typer.Option(help="For personal_memory and self_model_candidate.")] = None,
    project: Annotated[
        str | None, typer.Option(help="For project_knowledge (default: this repository's), or to tie a skill to it.")
    ] = None,
    source: Annotated[str | None, typer.Option("--from", help="The execution or session that it comes from.")] = None,
    reason: Annotated[Reason | None, typer.Option(help=f"{_WHY} Needed with --from.")] = None,
    domain: Mark = None,
    counterpart: Mark = None,
    activity: Mark = None,
) -> Any:
    """Add an entry. Inside a run, propose it to the owner."""
    entry = {"kind": kind, "title": title, "body": text_of(body), "provenance": provenance}
    marks = {"domain": domain, "counterpart": counterpart, "activity": activity}
    return call("knowledge.add", **entry, **marks, member=member, project=project, source=source, reason=reason)


@app.command()
@shown(print_stored)
def supersede(
    id: EntryId,
    body: Body,
    provenance: Provenance,
    reason: Annotated[str, typer.Option(help="What is wrong with the entry.")],
    title: str | None = None,
) -> Any:
    """Replace an entry with a corrected one. Inside a run, propose that."""
    return call("knowledge.supersede", id=id, body=text_of(body), provenance=provenance, reason=reason, title=title)


@app.command("list")
@shown(print_entries)
@with_options(Selection)
def list_(options: Record, limit: Limit = None) -> Any:
    """List entries, newest first."""
    return call("knowledge.list", limit=limit, **options)


@app.command()
@shown(_print_found)
@with_options(Selection)
def search(options: Record, words: Words, limit: Limit = None) -> Any:
    """Find entries, the best first."""
    return call("knowledge.search", words=" ".join(words), limit=limit, **options)


@app.command()
@shown(print_entry)
def show(id: EntryId, limit: Limit = None) -> Any:
    """Show an entry, from its source to each run that it reached."""
    return call("knowledge.show", id=id, limit=limit)


@app.command()
@shown(lambda use: say(f"Recorded that {use['execution_id']} used {use['id']}, which is {use['status']}."))
def used(id: EntryId) -> Any:
    """Inside a run: record that an entry really shaped the work."""
    return call("knowledge.used", id=id)


@app.command()
@shown(lambda entries: print_entries(entries, "No proposals."))
def proposals() -> Any:
    """List what runs have proposed."""
    return call("knowledge.proposals")


@app.command()
@shown(print_stored)
def accept(id: EntryId, reason: Annotated[Reason, typer.Option(help=_WHY)]) -> Any:
    """Accept a proposed entry, skill or principle."""
    return call("knowledge.accept", id=id, reason=reason)


@app.command()
@shown(print_stored)
def reject(id: EntryId, reason: str | None = None) -> Any:
    """Turn a proposal down."""
    return call("knowledge.reject", id=id, reason=reason)


@app.command()
@shown(print_stored)
def retract(id: EntryId, reason: Annotated[str, typer.Option()], limit: Limit = None) -> Any:
    """Withdraw an entry, skill or principle, and list the runs that it reached."""
    return call("knowledge.retract", id=id, reason=reason, limit=limit)
