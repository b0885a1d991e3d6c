"""Gathers the facts for a task's result: from the records at once, or from git too."""

import sqlite3
from contextlib import suppress

from msgspec.structs import replace

from vivad.model.check import Check
from vivad.model.execution import Dispatch, Execution
from vivad.model.places import Seen, Worktree
from vivad.model.task_result import Facts, TaskResult, WorkState, awaits_approval, best, task_result
from vivad.model.work import Task
from vivad.store.checks import is_rechecked, rechecks_of
from vivad.store.store import Store
from vivad.store.task_facts import deciding_runs, queued_for, reviews_of, unanswered
from vivad.worktrees.candidates import record_candidate
from vivad.worktrees.queries import latest_worktrees, worktrees_of
from vivad.worktrees.sightings import Sighting, see
from vivad.worktrees.worktrees import standing_worktrees

_WORST_FIRST: tuple[WorkState, ...] = ("unreadable", "unmerged", "merged")


def result_of(store: Store, task_id: str, variant: str | None = None) -> TaskResult:
    """Of the variant named, or else of the one picked, or else of the best. Git's part is as it was last seen."""
    found = facts_of(store, store[Task].get(task_id))
    if variant in found and (variant or len(found) == 1):
        return task_result(found[variant])
    standing = {each.variant for each in standing_worktrees(latest_worktrees(store, task_id))}
    return best([task_result(found[name]) for name in [name for name in found if name in standing] or found])


async def fresh_result_of(store: Store, task_id: str, variant: str | None = None) -> TaskResult:
    await look_at(store, task_id)
    return result_of(store, task_id, variant)


def facts_of(store: Store, task: Task) -> dict[str | None, Facts]:
    """By variant."""
    return {
        variant: replace(facts, held_earlier=_held_earlier(store, facts)) if facts.work == "unmerged" else facts
        for variant, facts in _own_facts(store, task).items()
    }


def _held_earlier(store: Store, facts: Facts) -> list[str]:
    others = (store[Worktree].get(id) for each in facts.worktrees if each.candidate for id in each.candidate.carries)
    held = []
    for other in (each for each in others if not each.removed_at):
        theirs = _own_facts(store, store[Task].get(other.task_id)).get(other.variant)
        held += [other.task_id] if theirs and awaits_approval(theirs) else []
    return list(dict.fromkeys(held))


def _own_facts(store: Store, task: Task) -> dict[str | None, Facts]:
    runs, queued, asking = deciding_runs(store, task.id), queued_for(store, task.id), unanswered(store, task.id)
    worktrees = latest_worktrees(store, task.id) if task.has_worktree else []
    work: list[Execution | Dispatch] = [*runs, *queued]
    found, rechecks = {}, rechecks_of(store[Check], task.id)
    for variant in dict.fromkeys([each.options.variant for each in work] or [None]):
        own = [each for each in worktrees if each.variant == variant]
        found[variant] = Facts(
            variant=variant,
            closed=task.status == "closed",
            queued=any(each.options.variant == variant for each in queued),
            runs=[run for run in runs if run.options.variant == variant],
            unanswered=asking,
            dropped=task.dropped,
            work=work_state(task, [(each, each.seen) for each in own]),
            worktrees=own,
            rechecks=rechecks,
            reviews=reviews_of(store, task.id, variant) if own else [],
        )
    return found


async def look_at(store: Store, task_id: str) -> None:
    """Ask git how the task's work stands, since the owner may have merged or changed it."""
    task = store[Task].get(task_id)
    for worktree in latest_worktrees(store, task_id):
        if not worktree.removed_at and worktree.among(task.outputs) and not is_written(store, worktree):
            sighting = await see(store, task, worktree)
            clash = sighting.seen.clash
            if clash and any(store[Task].get(id).closed_at for id in clash.clashes_with):
                sighting = sighting._replace(seen=replace(sighting.seen, clash=None))
            remember(store, [sighting])


def remember(store: Store, sightings: list[Sighting]) -> None:
    news = [each for each in sightings if (each.seen, each.candidate) != (each.worktree.seen, each.worktree.candidate)]
    if not news:
        return
    with suppress(sqlite3.OperationalError), store.transaction():  # A full disk must not cost the answer.
        for task, worktree, seen, candidate in news:
            now = store[Worktree].get(worktree.id)
            overtaken = store[Task].get(task.id).outputs != task.outputs or now.candidate != worktree.candidate
            if not (overtaken or now.removed_at or is_written(store, now)):
                record_candidate(store, store[Worktree].update(now, seen=seen), candidate)
                store.note_standing(task.id)


def is_written(store: Store, worktree: Worktree) -> bool:
    """By a run or a check, whose end sees to its candidate."""
    if is_rechecked(store[Check], worktree.task_id):
        return True
    runs = deciding_runs(store, worktree.task_id)
    return any(run.writes and not run.settled and run.options.variant == worktree.variant for run in runs)


def forget_seen(store: Store, run: Execution) -> None:
    for worktree in worktrees_of(store, run.task_id) if run.writes else []:
        if worktree.seen:
            store[Worktree].update(worktree, seen=None)


def work_state(task: Task, sightings: list[tuple[Worktree, Seen | None]]) -> WorkState:
    states = {_state(task, *each) for each in sightings}
    return next((state for state in _WORST_FIRST if state in states), "unchanged")


def _state(task: Task, worktree: Worktree, seen: Seen | None) -> WorkState:
    output = worktree.among(task.outputs)
    if worktree.removed_at:
        return "merged" if output and output.changed and not worktree.given_up else "unchanged"
    match seen.state if seen else None:
        case "unchanged" | "merged" as state:
            return state
        case "unknown":
            return "unreadable"
        case None if not output or output.changed is False:
            return "unchanged"
        case None if (left := worktree.candidate) and left.commit == worktree.base and left.elsewhere:
            return "unreadable"
    return "unmerged"
