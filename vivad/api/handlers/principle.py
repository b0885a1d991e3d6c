"""A member's working rules."""

from typing import Annotated, Any

from vivad.api.call import Call
from vivad.api.command import command
from vivad.knowledge.authoring import Whose, member_meant, submit
from vivad.knowledge.curation import stated
from vivad.knowledge.entry import Body, Entry, Remark
from vivad.knowledge.lookup import visible
from vivad.knowledge.views import entry_view, listed
from vivad.knowledge.visibility import Visibility
from vivad.model.options import about
from vivad.model.redaction import redact
from vivad.model.work import title_of
from vivad.store.store import Store
from vivad.system.component import component


class NewPrinciple(Whose, kw_only=True):
    text: Annotated[Body, about("The rule.")]
    provenance: Annotated[Remark | None, about("What led to it. A run must say.")] = None


@component
class PrincipleHandlers:
    store: Store

    @command("principle.add", needs="anyone", changes=True)
    def add(self, call: Call, args: NewPrinciple) -> dict[str, Any]:
        """Give a member a working rule for all its briefs. From inside a run it is a proposal to the owner."""
        entry = Entry(
            kind="principle",
            member_id=member_meant(call, args.member),
            title=title_of(redact(stated("rule", args.text), self.store.secrets)),
            body=args.text,
            provenance=args.provenance or ("" if call.caller else "the owner"),
            author=call.actor,
        )
        return entry_view(call, submit(call, entry))

    @command("principle.list", needs="anyone")
    def list_(self, call: Call, args: Whose) -> list[dict[str, Any]]:
        """The principles in force, in the order of a brief."""
        member = member_meant(call, args.member)
        clause = "kind = 'principle' AND status = 'active' AND coalesce(owner = ?, 1) ORDER BY owner, seq"
        return listed(call, visible(self.store, Visibility(call.caller), clause, member), "list")
