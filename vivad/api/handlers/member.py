"""The roster."""

from typing import Any

from msgspec import UNSET
from msgspec.structs import replace

from vivad.agents.catalog.files import Catalogs
from vivad.agents.members import Members
from vivad.api import roster
from vivad.api.call import Call
from vivad.api.command import handles
from vivad.knowledge import episodes, skill_set
from vivad.model.errors import VivaError
from vivad.model.record import stamp
from vivad.model.team import Member, check_name
from vivad.protocol.command import reply_from
from vivad.protocol.events import (
    MemberAdded,
    MemberEngineChanged,
    MemberNotesChanged,
    MemberRenamed,
    MemberRetired,
    MemberReturned,
    MemberRoleChanged,
    MemberToolsChanged,
)
from vivad.protocol.member import (
    ADD,
    HISTORY,
    LIST,
    RENAME,
    RETIRE,
    SET,
    SHOW,
    Amendment,
    History,
    MemberView,
    NewMember,
    OneMember,
    Renaming,
    Retiring,
    Roster,
)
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
        self._require_unused(args.name)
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
        return member_view(member)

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
        return member_view(member)

    @handles(RENAME)
    def rename(self, call: Call, args: Renaming) -> MemberView:
        member = self.store[Member].find(args.name)
        if args.new_name != member.name:
            self._require_unused(args.new_name, member)
            self.store.journal.append(MemberRenamed(member.name, args.new_name), member)
            roster.rename(self.store, member, args.new_name)
        return member_view(member)

    @handles(RETIRE)
    def retire(self, call: Call, args: Retiring) -> MemberView:
        member = self.store[Member].find(args.name)
        if args.undo == bool(member.retired_at):
            if not args.undo:
                roster.require_no_duties(self.store, member)
            self.store[Member].update(member, retired_at=None if args.undo else stamp())
            self.store.journal.append(MemberReturned() if args.undo else MemberRetired(), member)
        return member_view(member)

    @handles(LIST)
    def list_(self, call: Call, args: Roster) -> list[MemberView]:
        return [member_view(each) for each in (self.store[Member].all() if args.all else self.store.team())]

    @handles(SHOW)
    def show(self, call: Call, args: OneMember) -> MemberView:
        return member_view(self.store[Member].find(args.name))

    @handles(HISTORY)
    def history(self, call: Call, args: History) -> list[dict[str, Any]]:
        return episodes.history(self.store, self.store[Member].find(args.name).id, args.limit)

    def _require_unused(self, name: str, renamed: Member | None = None) -> None:
        if taken := next((each for each in self.store[Member].namesakes(check_name(name)) if each != renamed), None):
            how = f"retire {taken.name} --undo" if taken.retired_at else f"set {taken.name}"
            hint = f"Choose another name, or change it with `vivactl member {how}`."
            raise VivaError("CONFLICT", f"there is already a member {taken.name!r}", hint)

    def _check(self, member: Member) -> None:
        """Whether its tool is installed, and among its `tools`, is for each dispatch to find."""
        self.members.resolve(replace(member, tools=[], retired_at=None))
        for tool in member.tools:
            self.catalogs.current().worker(tool)


def member_view(member: Member) -> MemberView:
    return reply_from(MemberView, member, retired_at=member.retired_at or UNSET)
