"""Finds which tasks merge and pass together, and why each of the others does not. It only asks questions."""

from collections.abc import Awaitable, Callable, Collection, Mapping
from typing import Literal, Protocol

from msgspec import Struct


class Questions(Protocol):
    """Each is about some tasks, merged in that order onto the base. An answer that is known costs nothing."""

    async def merges(self, ids: list[str]) -> bool: ...

    async def passes(self, ids: list[str]) -> bool: ...

    async def passes_at_second_try(self, ids: list[str]) -> bool: ...

    async def spoilt_by_base(self, id: str, passing: list[str]) -> list[str]:
        """If the base itself fails a check that `id` brings and `passing` do not: all tasks that have that check."""


class Fault(Struct, frozen=True):
    kind: Literal["conflict", "fails"]
    shown_by: list[str]  # the merge that shows it, which ends with the task itself

    @property
    def other(self) -> str | None:
        """The task that it clashes with."""
        return self.shown_by[-2] if len(self.shown_by) > 1 else None


class Findings(Struct):
    passing: list[str] = []  # these very ones have passed together
    unjudged: list[str] = []  # they merge, but the base fails their check
    held: dict[str, Fault] = {}


async def search(
    order: list[str], ask: Questions, suspects: Mapping[str, list[str]] = {}, editors: Collection[str] = ()
) -> Findings:
    """Of two that clash, the later is held. `suspects` failed last time, with those others, so they go last.

    `editors` change the check itself, and might blind it. So the rest must pass without them, unless the base fails.
    """
    found = Findings()
    await _sort([id for id in order if id not in editors], ask, suspects, found)
    without = list(found.passing)
    await _sort([id for id in order if id in editors], ask, suspects, found)
    if found.passing != without:
        await _add([id for id in order if id not in found.passing and id not in found.held], ask, found)
    merging = list(found.passing)
    for id in order:
        if id in found.passing or id in found.held:
            continue
        if await ask.merges([*merging, id]):
            merging.append(id)
        else:
            found.held[id] = Fault("conflict", await _least(merging, id, ask.merges))
    found.unjudged = merging[len(found.passing) :]
    return found


async def _sort(order: list[str], ask: Questions, suspects: Mapping[str, list[str]], found: Findings) -> None:
    await _add([id for id in order if id not in suspects], ask, found)
    for id in (id for id in order if id in suspects):
        others = [other for other in suspects[id] if other in found.passing]
        if await _still_fails(id, others, ask, found):
            found.held[id] = Fault("fails", [*others, id])
        else:
            await _add([id], ask, found)


async def _add(pending: list[str], ask: Questions, found: Findings) -> None:
    """What is left neither passing nor held either conflicts, or is spoilt by the base."""
    while pending:
        tried = list(found.passing)
        for id in pending:
            if await ask.merges([*tried, id]):
                tried.append(id)
        if tried == found.passing or await ask.passes(tried):
            found.passing = tried
            return
        *found.passing, culprit = await _shortest_failing(tried, len(found.passing), ask.passes)
        spoilt: list[str] = []
        if await ask.passes_at_second_try([*found.passing, culprit]):
            found.passing.append(culprit)
        elif not (spoilt := await ask.spoilt_by_base(culprit, found.passing)):
            found.held[culprit] = Fault("fails", await _least(found.passing, culprit, _passes_or_conflicts(ask)))
        pending = [id for id in pending if id not in (*found.passing, culprit, *spoilt)]


async def _still_fails(id: str, others: list[str], ask: Questions, found: Findings) -> bool:
    """Its earlier fault may be on record still, which saves searching for it."""
    if not await ask.merges([*others, id]) or await ask.passes([*others, id]):
        return False
    if await ask.passes_at_second_try([*others, id]) or (others and not await ask.passes(others)):
        return False
    return not await ask.spoilt_by_base(id, others)


_Test = Callable[[list[str]], Awaitable[bool]]


def _passes_or_conflicts(ask: Questions) -> _Test:
    async def test(ids: list[str]) -> bool:
        return not await ask.merges(ids) or await ask.passes(ids)

    return test


async def _shortest_failing(ids: list[str], good: int, test: _Test) -> list[str]:
    """The first `good` of them pass, and all of them fail."""
    bad = len(ids)
    while bad - good > 1:
        middle = (good + bad) // 2
        good, bad = (middle, bad) if await test(ids[:middle]) else (good, middle)
    return ids[:bad]


async def _least(others: list[str], id: str, test: _Test) -> list[str]:
    """The task, after the fewest of `others` that it takes to make it fail."""
    if not others or not await test([id]):
        return [id]
    return [*await _shortest_failing(others, 0, lambda some: test([*some, id])), id]
