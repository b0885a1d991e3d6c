"""The search for culprits, against a made-up repository."""

import asyncio

import pytest

from vivad.delivery.integration.search import search


class World:
    """A task is a letter. `broken` and `conflicts` name sets that fail together; "" is the base."""

    def __init__(self, broken=(), conflicts=(), flakes=0, mends=None):
        self.broken, self.conflicts, self.flakes, self.mends = broken, conflicts, flakes, mends
        self.attempts = {}

    @property
    def checks(self):
        return sum(map(len, self.attempts.values()))

    async def merges(self, ids):
        return not any(set(each) <= set(ids) for each in self.conflicts)

    async def passes(self, ids, tries=1):
        assert await self.merges(ids)
        made = self.attempts.setdefault(frozenset(ids), [])
        while not any(made) and len(made) < tries:
            broken = [each for each in self.broken if set(each) <= set(ids) and (each or self.mends not in ids)]
            made.append(not broken and self.checks >= self.flakes)
        return any(made)

    async def passes_at_second_try(self, ids):
        return await self.passes(ids, 2)

    async def spoilt_by_base(self, id, passing):
        return [] if passing or await self.passes([], 2) else list(SIXTEEN)


SIXTEEN = "abcdefghijklmnop"


def find(world, tasks, suspects={}):  # noqa: B006
    found = asyncio.run(search(list(tasks), world, suspects))
    held = {id: (fault.kind, fault.other) for id, fault in found.held.items()}
    assert sorted([*found.passing, *found.unjudged, *held]) == sorted(tasks)
    assert not found.passing or any(world.attempts[frozenset(found.passing)])
    return "".join(found.unjudged), held


@pytest.mark.parametrize(
    ("world", "unjudged", "held"),
    [
        (World(), "", {}),
        (World(["c"]), "", {"c": ("fails", None)}),
        (World(["a", "e"]), "", {"a": ("fails", None), "e": ("fails", None)}),
        (World(["bd"]), "", {"d": ("fails", "b")}),
        (World(["ace"]), "", {"e": ("fails", "c")}),
        (World(conflicts=["b"]), "", {"b": ("conflict", None)}),
        (World(conflicts=["be"]), "", {"e": ("conflict", "b")}),
        (World(["b"], ["be"]), "", {"b": ("fails", None)}),  # which frees the one that conflicted with it
        (World([""]), "abcde", {}),
        (World([""], ["ad"]), "abce", {"d": ("conflict", "a")}),
        (World([""], mends="c"), "", {}),
        (World(["", "e"], mends="a"), "", {"e": ("fails", None)}),
        (World(flakes=1), "", {}),
        (World(flakes=2), "", {}),
    ],
)
def test_who_is_held(world, unjudged, held):
    assert find(world, "abcde") == (unjudged, held)


def test_sixteen_green_branches_take_one_check():
    assert find(world := World(), SIXTEEN) == ("", {})
    assert world.checks == 1


@pytest.mark.parametrize("culprit", SIXTEEN)
def test_one_culprit_among_sixteen_takes_at_most_eight(culprit):
    assert find(world := World([culprit]), SIXTEEN) == ("", {culprit: ("fails", None)})
    assert world.checks <= 8


def test_a_known_culprit_is_not_searched_for_again():
    find(world := World(["h"]), SIXTEEN)
    find(world, SIXTEEN, {"h": []})
    made = world.checks
    assert find(world, SIXTEEN + "q", {"h": []}) == ("", {"h": ("fails", None)})
    assert world.checks == made + 1


def test_a_suspect_is_cleared_once_the_other_has_gone():
    assert find(World(["bd"]), "acde", {"d": ["b"]}) == ("", {})
