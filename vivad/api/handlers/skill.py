"""The team's skills, and who carries them."""

import asyncio
import sqlite3
from typing import Any, TypeVar

from vivad.api.call import Call
from vivad.api.command import handles
from vivad.api.knowledge import approve, member_meant, note_offers, project_named
from vivad.knowledge import queries, skill_set
from vivad.knowledge.curation import record
from vivad.knowledge.records import KnowledgeEntry
from vivad.knowledge.secrets import KnownSecrets
from vivad.knowledge.skill_folder import Skill, read_skills, write_skill
from vivad.knowledge.visibility import Visibility, tag
from vivad.model.errors import VivaError
from vivad.model.team import Member
from vivad.protocol import skill as protocol
from vivad.protocol.command import reply_from
from vivad.protocol.events import SkillRestored
from vivad.protocol.knowledge import Whose
from vivad.store.store import Store
from vivad.system.component import component

_View = TypeVar("_View", bound=protocol.SkillView)
_MARKS = ("project_id", "domain", "counterpart", "activity")


@component
class SkillHandlers:
    store: Store
    known_secrets: KnownSecrets

    @handles(protocol.IMPORT)
    async def import_(self, call: Call, args: protocol.Import) -> list[protocol.Imported]:
        skills = await asyncio.to_thread(read_skills, call.path(args.path), await self.known_secrets.gather())
        return call.commit(lambda: [_import(call, skill, args) for skill in skills])

    @handles(protocol.EXPORT)
    async def export(self, call: Call, args: protocol.Export) -> protocol.Exported:
        skill = _skill(call, args.id)
        folder = call.path(args.path) / str(skill.name)
        if folder.exists():
            raise VivaError("CONFLICT", f"{folder} already exists", "Move it away, or choose another folder.")

        def write(db: sqlite3.Connection) -> None:
            write_skill(folder, queries.stored_files(db, skill.id), writable=True)

        try:
            await self.store.read_aside(write)
        except OSError as error:
            raise VivaError(
                "UNAVAILABLE", f"{folder} cannot be written: {error.strerror}", "Name another folder."
            ) from None
        return _view(protocol.Exported, skill, path=str(folder))

    @handles(protocol.LIST)
    def list_(self, call: Call, args: Whose) -> list[protocol.SkillView]:
        member = member_meant(call, args.member)
        skills = queries.skills(self.store, Visibility(call.run))
        note_offers(call, skills, "list")
        if member:
            weights = skill_set.weights(self.store, member)
            skills.sort(key=lambda skill: -weights.get(str(skill.name), -1))
            return [_view(protocol.SkillView, skill, weights) for skill in skills]
        sets = {each.name: skill_set.weights(self.store, each.id) for each in self.store.team()}
        return [_view(protocol.SkillView, skill, carried_by=_carriers(skill, sets)) for skill in skills]

    @handles(protocol.SYNC)
    def sync(self, call: Call, args: protocol.Giving) -> protocol.Carried:
        skill, member = _skill(call, args.id), self.store[Member].find(args.member)
        skill_set.give(self.store, member, str(skill.name))
        return _carried(call, skill, member)

    @handles(protocol.RESTORE)
    def restore(self, call: Call, args: protocol.Carrying) -> protocol.Carried:
        skill, member = _skill(call, args.id), self.store[Member].find(args.member)
        if skill.name not in skill_set.weights(self.store, member.id):
            hint = f"Give it with `vivactl skill sync {skill.name} --to {member.name}`."
            raise VivaError("NOT_FOUND", f"{member.name} never carried {skill.name}", hint)
        skill_set.give(self.store, member, str(skill.name), SkillRestored)
        return _carried(call, skill, member)

    @handles(protocol.FORGET)
    def forget(self, call: Call, args: protocol.Carrying) -> protocol.Carried:
        skill, member = _skill(call, args.id), self.store[Member].find(args.member)
        skill_set.forget(self.store, member, str(skill.name))
        return _carried(call, skill, member)


def _import(call: Call, skill: Skill, args: protocol.Import) -> protocol.Imported:
    carriers = [call.store[Member].find(name) for name in args.members]
    earlier = queries.skill_named(call.store, Visibility(), skill.name)
    given = (project_named(call, args.project), tag(args.domain), tag(args.counterpart), tag(args.activity))
    kept = {name: getattr(earlier, name, None) for name in _MARKS}
    marks: dict[str, Any] = {name: value or kept[name] for name, value in zip(_MARKS, given, strict=True)}
    if earlier and marks == kept and queries.stored_files(call.store.db.conn, earlier.id) == skill.files:
        for member in carriers:
            skill_set.give(call.store, member, skill.name)
        return _view(protocol.Imported, earlier, result="unchanged", masked=skill.masked)
    entry = KnowledgeEntry(
        kind="skill",
        name=skill.name,
        title=skill.description,
        body=skill.instructions,
        provenance=args.provenance or f"imported from {skill.folder}",
        author=call.actor,
        supersedes=earlier.id if earlier else None,
        correction=(args.reason or "a newer version was imported") if earlier else None,
        **marks,
    )
    approve(call, record(call.store, entry, skill.files), None, carriers)
    return _view(protocol.Imported, entry, result="updated" if earlier else "added", masked=skill.masked)


def _skill(call: Call, reference: str) -> KnowledgeEntry:
    entry = queries.find_entry(call.store, Visibility(call.run), reference)
    if entry.kind != "skill":
        raise VivaError("INVALID", f"{entry.id} is {entry.kind}, not a skill", "See `vivactl skill list`.")
    return entry


def _carriers(skill: KnowledgeEntry, sets: dict[str, dict[str, float]]) -> list[str]:
    return [member for member, weights in sets.items() if weights.get(str(skill.name), 0) >= skill_set.FORGOTTEN]


def _carried(call: Call, skill: KnowledgeEntry, member: Member) -> protocol.Carried:
    return _view(protocol.Carried, skill, skill_set.weights(call.store, member.id), member=member.name)


def _view(view: type[_View], skill: KnowledgeEntry, weights: dict[str, float] | None = None, **others: object) -> _View:
    weight = (weights or {}).get(str(skill.name))
    others |= {"weight": weight and round(weight, 3), "forgotten": weight is not None and weight < skill_set.FORGOTTEN}
    return reply_from(view, skill, description=skill.title, **others)
