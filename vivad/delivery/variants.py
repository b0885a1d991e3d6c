"""Choosing among a task's variants."""

from vivad.model.errors import VivaError
from vivad.model.places import Worktree
from vivad.model.work import Task
from vivad.policy.defaults import variant_name
from vivad.policy.dependencies import Dependencies
from vivad.protocol.events import VariantPicked
from vivad.store.store import Store
from vivad.worktrees.queries import latest_worktrees
from vivad.worktrees.worktrees import choose


def pick_variant(store: Store, dependencies: Dependencies, task: Task, variant: str) -> Worktree:
    worktrees = latest_worktrees(store, task.id)
    named = choose(worktrees, task.id, variant_name(variant))
    chosen = named[0]
    if all(each.given_up for each in named):
        raise VivaError("CONFLICT", f"the variant {chosen.variant} was discarded", "Pick another.")
    for each in worktrees:
        store[Worktree].update(each, picked=each.variant == chosen.variant)
    store.journal.append(VariantPicked(chosen.variant), task)
    dependencies.reconsider(task.id)
    store.note_standing(task.id)
    return store[Worktree].get(chosen.id)
