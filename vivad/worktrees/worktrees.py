"""Which worktrees a task has, where they lie, and which runs wrote them."""

from pathlib import Path

from vivad.model.errors import VivaError
from vivad.model.home import Home
from vivad.model.places import Worktree
from vivad.sandbox.spec import folder_name
from vivad.store.store import Store
from vivad.worktrees.queries import latest_worktrees


def place_of(
    home: Home, repository: str, task_id: str, variant: str | None, prefix: str = ""
) -> tuple[Path, Path, str]:
    """Repository, folder and branch. A run may write its branch's whole folder, so each variant has its own."""
    name = f"{task_id}-{variant}" if variant else task_id
    return Path(repository), home.worktrees / folder_name(repository) / name, f"{prefix}viva/{name}/work"


def chosen_worktrees(store: Store, task_id: str, variant: str | None = None) -> list[Worktree]:
    """One for each repository: of the variant named, or the one picked, or the only one."""
    return [each for each in choose(latest_worktrees(store, task_id), task_id, variant) if not each.removed_at]


def standing_worktrees(worktrees: list[Worktree]) -> list[Worktree]:
    """Those of the variant that is picked, or else of all that are not given up."""
    # One that was merged and then cleaned away still counts, or the loser would take its place.
    kept = {each.variant for each in worktrees if not each.given_up}
    standing = [each for each in worktrees if each.variant in kept] or worktrees
    return [each for each in standing if each.picked] or standing


def choose(worktrees: list[Worktree], task_id: str, variant: str | None = None) -> list[Worktree]:
    names = ", ".join(dict.fromkeys(each.variant for each in worktrees if each.variant))
    if variant is not None:
        if named := [each for each in worktrees if each.variant == variant]:
            return named
        hint = f"Its variants are {names}." if names else "Leave --variant out."
        raise VivaError("NOT_FOUND", f"task {task_id} has no variant {variant!r}", hint)
    chosen = standing_worktrees(worktrees)
    if len({each.variant for each in chosen}) > 1:
        hint = f"Name one with --variant, or choose with `vivactl variants pick {task_id} NAME`."
        raise VivaError("INVALID", f"task {task_id} has several variants: {names}", hint)
    return chosen
