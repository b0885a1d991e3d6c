"""Who may write what: the owner adds, and a run only proposes."""

from typing import Annotated

from vivad.api.call import Call
from vivad.knowledge.curation import accept, propose, record
from vivad.knowledge.entry import Entry
from vivad.knowledge.session import find_session
from vivad.knowledge.skill_set import give
from vivad.knowledge.visibility import Visibility
from vivad.model.errors import VivaError
from vivad.model.grant import forbidden
from vivad.model.knowledge import Reason
from vivad.model.options import Arguments, about
from vivad.model.places import Project
from vivad.model.team import Member


class Whose(Arguments, kw_only=True):
    member: Annotated[str | None, about("Inside a run: its own member.")] = None


def submit(call: Call, entry: Entry, reason: Reason | None = None) -> Entry:
    """In the open transaction."""
    if call.caller:
        return propose(call.store, entry, call.caller)
    if entry.source and not reason:
        hint = "Add --reason recurred, surprised, stressed or costly."
        raise VivaError("INVALID", "experience becomes knowledge only for a stated reason", hint)
    return approve(call, record(call.store, entry), reason)


def approve(call: Call, entry: Entry, reason: Reason | None, carriers: list[Member] | None = None) -> Entry:
    """In the open transaction. A new skill goes to the whole team, unless its `carriers` are named."""
    accept(call.store, entry, reason)
    if entry.name:
        for member in carriers or ([] if entry.supersedes else call.store[Member].where()):
            give(call.store, member, entry.name)
    return entry


def member_meant(call: Call, name: str | None) -> str | None:
    """The id of the member that a caller names. A run means its own, and may name no other."""
    named = None if name is None else call.store[Member].find(name).id
    if call.caller and named not in (None, call.caller.member_id):
        raise forbidden(f"what {name} knows and carries is its own", "Leave the member out.")
    return call.caller.member_id if call.caller else named


def project_named(call: Call, name: str | None) -> str | None:
    return None if name is None else call.store[Project].find(name).id


def project_meant(call: Call, name: str | None) -> str | None:
    """Likewise for a project: a run means its task's."""
    named = project_named(call, name)
    if call.caller and named not in (None, call.caller.project_id):
        raise forbidden(f"this task is not part of the project {name}", "Leave --project out.")
    return call.caller.project_id if call.caller else named


def source_named(call: Call, reference: str | None) -> str | None:
    """The id of a session, or of an execution."""
    if reference is None:
        return None
    return (
        find_session(call.store, Visibility(None), reference).id
        if reference[:1] == "e"
        else call.execution(reference).id
    )
