"""The roster."""

from typing import Any

from msgspec.structs import replace

from vivad.agents.catalog.files import Catalogs
from vivad.agents.members import Members
from vivad.api.call import Call
from vivad.api.command import command
from vivad.knowledge import episodes, skill_set
from vivad.model.errors import VivaError
from vivad.model.options import Arguments, Few
from vivad.model.record import stamp
from vivad.model.team import Member, Note, check_name
from vivad.protocol.events import (
    MemberAdded,
    MemberEngineChanged,
    MemberNotesChanged,
    MemberRoleChanged,
    MemberToolsChanged,
)
from vivad.store.store import Store
from vivad.system.component import component

_CHANGES = {
    "role": MemberRoleChanged,
    "engine": MemberEngineChanged,
    "tools": MemberToolsChanged,
    "notes": MemberNotesChanged,
}


class Named(Arguments):
    name: str


class NewMember(Named):
    role: str
    engine: str
    tools: list[str] = []
    notes: Note = ""


class Amendment(Named):
    role: str | None = None
    engine: str | None = None
    tools: list[str] | None = None
    notes: Note | None = None


class History(Named):
    limit: Few = 50


@component
class MemberHandlers:
    store: Store
    catalogs: Catalogs
    members: Members

    @command("member.add", changes=True)
    def add(self, call: Call, args: NewMember) -> Member:
        """Add a member to the team."""
        members = self.store[Member]
        if members.first("name = ?", check_name(args.name)):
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
        return member

    @command("member.set", changes=True)
    def set_(self, call: Call, args: Amendment) -> Member:
        """Change a member's role, engine, tools or notes. It keeps its identity, history and knowledge."""
        members = self.store[Member]
        member = members.find(args.name)
        for field, changed in _CHANGES.items():
            if (value := getattr(args, field)) not in (None, getattr(member, field)):
                self.store.journal.append(changed(getattr(member, field), value), member)
                members.update(member, **{field: value})
        self._check(member)
        self.store.settings.announce()
        return member

    @command("member.list", needs="anyone")
    def list_(self, call: Call, args: Arguments) -> list[Member]:
        """The team."""
        return self.store[Member].where("1 ORDER BY rowid")

    @command("member.show", needs="anyone")
    def show(self, call: Call, args: Named) -> Member:
        """One member."""
        return self.store[Member].find(args.name)

    @command("member.history")
    def history(self, call: Call, args: History) -> list[dict[str, Any]]:
        """A member's episodes, and the changes to what it is, knows and carries, oldest first."""
        return episodes.history(self.store, self.store[Member].find(args.name).id, args.limit)

    def _check(self, member: Member) -> None:
        """Whether its tool is installed, and among its `tools`, is for each dispatch to find."""
        self.members.resolve(replace(member, tools=[]))
        for tool in member.tools:
            self.catalogs.current().worker(tool)
