"""The team's skills, and who carries them."""

import asyncio
import sqlite3
from typing import Any

from vivad.api.call import Call
from vivad.api.command import Id, command
from vivad.knowledge import skill_set
from vivad.knowledge.authoring import Whose, approve, member_meant, project_named
from vivad.knowledge.curation import record
from vivad.knowledge.entry import Entry, Remark, Tag
from vivad.knowledge.lookup import find_entry, visible
from vivad.knowledge.secrets import KnownSecrets
from vivad.knowledge.skill_folder import Skill, read_skills, stored_files, write_skill
from vivad.knowledge.views import note_offers
from vivad.knowledge.visibility import Visibility, tag
from vivad.model.errors import VivaError
from vivad.model.options import Arguments
from vivad.model.team import Member
from vivad.protocol.events import SkillRestored
from vivad.store.store import Store
from vivad.system.component import component

_MARKS = ("project_id", "domain", "counterpart", "activity")


class Import(Arguments):
    path: str
    members: list[str] = []
    project: str | None = None
    domain: Tag | None = None
    counterpart: Tag | None = None
    activity: Tag | None = None
    provenance: Remark | None = None
    reason: Remark | None = None


class Export(Id):
    path: str


class Carrying(Id):
    member: str


@component
class SkillHandlers:
    store: Store
    known_secrets: KnownSecrets

    @command("skill.import", changes=True, tool=False)
    async def import_(self, call: Call, args: Import) -> list[dict[str, Any]]:
        """Import a SKILL.md folder, or a folder of them: all or none. A changed skill supersedes its namesake."""
        skills = await asyncio.to_thread(read_skills, call.path(args.path), await self.known_secrets.gather())
        return call.commit(lambda: [_import(call, skill, args) for skill in skills])

    @command("skill.export", tool=False)
    async def export(self, call: Call, args: Export) -> dict[str, Any]:
        """Write a skill as a new folder of its name, inside `path`."""
        skill = _skill(call, args.id)
        folder = call.path(args.path) / str(skill.name)
        if folder.exists():
            raise VivaError("CONFLICT", f"{folder} already exists", "Move it away, or choose another folder.")

        def write(db: sqlite3.Connection) -> None:
            write_skill(folder, stored_files(db, skill.id), writable=True)

        try:
            await self.store.read_aside(write)
        except OSError as error:
            raise VivaError(
                "UNAVAILABLE", f"{folder} cannot be written: {error.strerror}", "Name another folder."
            ) from None
        return _view(skill) | {"path": str(folder)}

    @command("skill.list", needs="anyone")
    def list_(self, call: Call, args: Whose) -> list[dict[str, Any]]:
        """The team's skills. For a member, each has its weight, which is null where the member does not carry it."""
        member = member_meant(call, args.member)
        skills = visible(self.store, Visibility(call.caller), "kind = 'skill' AND status = 'active' ORDER BY name")
        note_offers(call, skills, "list")
        if member:
            weights = skill_set.weights(self.store, member)
            skills.sort(key=lambda skill: -weights.get(str(skill.name), -1))
            return [_view(skill, weights) for skill in skills]
        sets = {each.name: skill_set.weights(self.store, each.id) for each in self.store[Member].where()}
        return [
            _view(skill)
            | {"carried_by": [name for name in sets if sets[name].get(str(skill.name), 0) >= skill_set.FORGOTTEN]}
            for skill in skills
        ]

    @command("skill.sync", changes=True)
    def sync(self, call: Call, args: Carrying) -> dict[str, Any]:
        """Add a skill to a member's set."""
        skill, member = _skill(call, args.id), self.store[Member].find(args.member)
        skill_set.give(self.store, member, str(skill.name))
        return _carried(call, skill, member)

    @command("skill.restore", changes=True)
    def restore(self, call: Call, args: Carrying) -> dict[str, Any]:
        """Bring back a skill that a member has forgotten."""
        skill, member = _skill(call, args.id), self.store[Member].find(args.member)
        if skill.name not in skill_set.weights(self.store, member.id):
            hint = f"Give it with `vivactl skill sync {skill.name} --to {member.name}`."
            raise VivaError("NOT_FOUND", f"{member.name} never carried {skill.name}", hint)
        skill_set.give(self.store, member, str(skill.name), SkillRestored)
        return _carried(call, skill, member)

    @command("skill.forget", changes=True)
    def forget(self, call: Call, args: Carrying) -> dict[str, Any]:
        """Stop mounting a skill for a member. Nothing is deleted."""
        skill, member = _skill(call, args.id), self.store[Member].find(args.member)
        skill_set.forget(self.store, member, str(skill.name))
        return _carried(call, skill, member)


def _import(call: Call, skill: Skill, args: Import) -> dict[str, Any]:
    carriers = [call.store[Member].find(name) for name in args.members]
    earlier = call.store[Entry].first("name = ? AND status = 'active'", skill.name)
    given = (project_named(call, args.project), tag(args.domain), tag(args.counterpart), tag(args.activity))
    kept = {name: getattr(earlier, name, None) for name in _MARKS}
    marks: dict[str, Any] = {name: value or kept[name] for name, value in zip(_MARKS, given, strict=True)}
    if earlier and marks == kept and stored_files(call.store.db.conn, earlier.id) == skill.files:
        for member in carriers:
            skill_set.give(call.store, member, skill.name)
        return _view(earlier) | {"result": "unchanged", "masked": skill.masked}
    entry = Entry(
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
    return _view(entry) | {"result": "updated" if earlier else "added", "masked": skill.masked}


def _skill(call: Call, reference: str) -> Entry:
    entry = find_entry(call.store, Visibility(call.caller), reference)
    if entry.kind != "skill":
        raise VivaError("INVALID", f"{entry.id} is {entry.kind}, not a skill", "See `vivactl skill list`.")
    return entry


def _carried(call: Call, skill: Entry, member: Member) -> dict[str, Any]:
    return _view(skill, skill_set.weights(call.store, member.id)) | {"member": member.name}


def _view(skill: Entry, weights: dict[str, float] | None = None) -> dict[str, Any]:
    weight = (weights or {}).get(str(skill.name))
    view = {"id": skill.id, "name": skill.name, "description": skill.title}
    forgotten = weight is not None and weight < skill_set.FORGOTTEN
    carrying = {"weight": None if weight is None else round(weight, 3), "forgotten": forgotten}
    return view | {name: getattr(skill, name) for name in _MARKS} | carrying
