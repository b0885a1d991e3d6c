"""The skills that a member carries. A weight is worked out when it is read, so disuse needs no timer."""

import time

from vivad.knowledge import queries
from vivad.model.moments import parse_duration
from vivad.model.record import seconds_of
from vivad.model.settings import HALF_LIFE
from vivad.model.team import Member
from vivad.protocol.events import SkillChanged, SkillForgotten, SkillSynced
from vivad.store.store import Store

FRESH = 1.0  # also what each run that uses it adds
HEAVIEST = 8.0
FORGOTTEN = 0.125  # three half-lives after FRESH


def weights(store: Store, member_id: str) -> dict[str, float]:
    """By name, heaviest first, the forgotten included."""
    rows = queries.carried(store, member_id)
    if not rows:
        return {}
    half_life, now = parse_duration(store.settings[HALF_LIFE]), time.time()
    current = {name: weight * 0.5 ** (max(now - seconds_of(at), 0) / half_life) for name, weight, at in rows}
    return dict(sorted(current.items(), key=lambda item: -item[1]))


def reinforce(store: Store, member_id: str, name: str) -> None:
    queries.set_weight(store, member_id, name, min(weights(store, member_id).get(name, 0) + FRESH, HEAVIEST))


def give(store: Store, member: Member, name: str, event: type[SkillChanged] = SkillSynced) -> None:
    """Put a skill in a member's set, or bring it back. One that is well used keeps its weight."""
    queries.set_weight(store, member.id, name, max(weights(store, member.id).get(name, 0), FRESH))
    store.journal.append(event(name), member)


def welcome(store: Store, newcomer: Member) -> None:
    """A new member starts with the skills that everyone else was given."""
    for name in queries.carried_by_all_others(store, newcomer.id):
        give(store, newcomer, name)


def forget(store: Store, member: Member, name: str) -> None:
    queries.set_weight(store, member.id, name, 0)
    store.journal.append(SkillForgotten(name), member)
