"""The roster."""

from typing import Any

from msgspec.structs import replace

from vivad.agents.catalog.files import Catalogs
from vivad.agents.members import Members
from vivad.api.call import Call
from vivad.api.command import handles
from vivad.knowledge import episodes, skill_set
from vivad.model.errors import VivaError
from vivad.model.options import Arguments
from vivad.model.record import stamp
from vivad.model.team import Member, check_name
from vivad.protocol.command import reply_from
from vivad.protocol.events import (
    MemberAdded,
    MemberEngineChanged,
    MemberNotesChanged,
    MemberRoleChanged,
    MemberToolsChanged,
)
from vivad.protocol.member import ADD, HISTORY, LIST, SET, SHOW, Amendment, History, MemberView, NewMember, OneMember
from vivad.store.store import Store
from vivad.system.component import component

_CHANGES = {
    "role": MemberRoleChanged,
    "engine": MemberEngineChanged,
    "tools": MemberToolsChanged,
    "notes": MemberNotesChanged,
}


@component
class MemberHandlers:
    store: Store
    catalogs: Catalogs
    members: Members

    @handles(ADD)
    def add(self, call: Call, args: NewMember) -> MemberView:
        return self.enrol(args)

    def enrol(self, args: NewMember) -> MemberView:
        members = self.store[Member]
        if members.named(check_name(args.name)):
            hint = f"Choose another name, or change it with `vivactl member set {args.name}`."
            raise VivaError("CONFLICT", f"there is already a member {args.name!r}", hint)
        member = Member(
            id=members.new_id(),
            name=args.name,
            role=args.role,
            engine=args.engine,
            tools=args.tools,
            notes=args.notes,
            created_at=stamp(),
        )
        self._check(member)
        self.store.journal.append(MemberAdded.of(member), member)
        skill_set.welcome(self.store, members.insert(member))
        return reply_from(MemberView, member)

    @handles(SET)
    def set_(self, call: Call, args: Amendment) -> MemberView:
        members = self.store[Member]
        member = members.find(args.name)
        for field, changed in _CHANGES.items():
            if (value := getattr(args, field)) not in (None, getattr(member, field)):
                self.store.journal.append(changed(getattr(member, field), value), member)
                members.update(member, **{field: value})
        self._check(member)
        self.store.settings.announce()
        return reply_from(MemberView, member)

    @handles(LIST)
    def list_(self, call: Call, args: Arguments) -> list[MemberView]:
        return [reply_from(MemberView, each) for each in self.store[Member].all()]

    @handles(SHOW)
    def show(self, call: Call, args: OneMember) -> MemberView:
        return reply_from(MemberView, self.store[Member].find(args.name))

    @handles(HISTORY)
    def history(self, call: Call, args: History) -> list[dict[str, Any]]:
        return episodes.history(self.store, self.store[Member].find(args.name).id, args.limit)

    def _check(self, member: Member) -> None:
        """Whether its tool is installed, and among its `tools`, is for each dispatch to find."""
        self.members.resolve(replace(member, tools=[]))
        for tool in member.tools:
            self.catalogs.current().worker(tool)
