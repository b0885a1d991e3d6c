"""A member's working rules."""

from vivad.api.call import Call
from vivad.api.command import handles
from vivad.api.knowledge import entry_view, listed, member_meant, submit
from vivad.knowledge import queries
from vivad.knowledge.curation import stated
from vivad.knowledge.records import KnowledgeEntry
from vivad.knowledge.visibility import Visibility
from vivad.model.errors import VivaError
from vivad.model.redaction import redact
from vivad.model.work import title_of
from vivad.protocol import principle as protocol
from vivad.protocol.knowledge import EntryView, ListedEntry, Whose
from vivad.store.store import Store
from vivad.system.component import component


@component
class PrincipleHandlers:
    store: Store

    @handles(protocol.ADD)
    def add(self, call: Call, args: protocol.NewPrinciple) -> EntryView:
        member = member_meant(call, args.member)
        if args.member if args.team else not member:
            raise VivaError(
                "INVALID", "a principle belongs to a member or to the team", "Give either --member or --team."
            )
        entry = KnowledgeEntry(
            kind="principle",
            member_id=None if args.team else member,
            title=title_of(redact(stated("rule", args.text), self.store.secrets)),
            body=args.text,
            provenance=args.provenance or ("" if call.run else "the owner"),
            author=call.actor,
        )
        return entry_view(EntryView, call, submit(call, entry))

    @handles(protocol.LIST)
    def list_(self, call: Call, args: Whose) -> list[ListedEntry]:
        member = member_meant(call, args.member)
        return listed(call, queries.principles(self.store, Visibility(call.run), member), "list")
