"""The skills that a member carries. A weight is worked out when it is read, so disuse needs no timer."""

import time

from vivad.model.moments import parse_duration
from vivad.model.record import seconds_of, stamp
from vivad.model.settings import HALF_LIFE
from vivad.model.team import Member
from vivad.protocol.events import SkillChanged, SkillForgotten, SkillSynced
from vivad.store.store import Store

FRESH = 1.0  # also what each run that uses it adds
HEAVIEST = 8.0
FORGOTTEN = 0.125  # three half-lives after FRESH


def weights(store: Store, member_id: str) -> dict[str, float]:
    """By name, heaviest first, the forgotten included."""
    rows = store.execute("SELECT name, weight, at FROM skill_sets WHERE member_id = ?", member_id).fetchall()
    if not rows:
        return {}
    half_life, now = parse_duration(store.settings[HALF_LIFE]), time.time()
    current = {name: weight * 0.5 ** (max(now - seconds_of(at), 0) / half_life) for name, weight, at in rows}
    return dict(sorted(current.items(), key=lambda item: -item[1]))


def reinforce(store: Store, member_id: str, name: str) -> None:
    _set(store, member_id, name, min(weights(store, member_id).get(name, 0) + FRESH, HEAVIEST))


def give(store: Store, member: Member, name: str, event: type[SkillChanged] = SkillSynced) -> None:
    """Put a skill in a member's set, or bring it back. One that is well used keeps its weight."""
    _set(store, member.id, name, max(weights(store, member.id).get(name, 0), FRESH))
    store.journal.append(event(name), member)


def welcome(store: Store, newcomer: Member) -> None:
    """A new member starts with the skills that everyone else was given."""
    common = """SELECT name FROM knowledge WHERE kind = 'skill' AND status = 'active' AND NOT EXISTS (
        SELECT 1 FROM members WHERE id != ? AND NOT EXISTS (
            SELECT 1 FROM skill_sets WHERE member_id = members.id AND skill_sets.name = knowledge.name))"""
    for (name,) in store.execute(common, newcomer.id).fetchall():
        give(store, newcomer, name)


def forget(store: Store, member: Member, name: str) -> None:
    _set(store, member.id, name, 0)
    store.journal.append(SkillForgotten(name), member)


def _set(store: Store, member_id: str, name: str, weight: float) -> None:
    store.execute("REPLACE INTO skill_sets VALUES (?, ?, ?, ?)", member_id, name, weight, stamp())
