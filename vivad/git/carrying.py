"""Carrying commits and uncommitted files from one checkout to another, and overwriting no change made there."""

import asyncio
import os
from pathlib import Path
from typing import NamedTuple

from vivad.git.git import git
from vivad.git.inspection import View
from vivad.git.layout import task_refs
from vivad.git.merges import commit_tree
from vivad.git.snapshots import differences, working_tree
from vivad.model.errors import VivaError

_HINT = "Commit or put aside what is in the way."


class State(NamedTuple):
    head: str
    files: str  # a tree or a commit


async def state_in(view: View) -> State:
    """Its objects go into the repository."""
    _require_calm(view)
    changes = await view.changes()
    await _require_plain(view, changes)
    return State(view.head, await working_tree(view, changes) if changes else view.head)


async def carry(view: View, agreed: str, wanted: State) -> None:
    """Apply what has changed since the files `agreed`, and fit the index to the new head. Safe to repeat.

    The caller then moves the branch. Git changes all the files or none.
    """
    _require_calm(view)
    repository = view.repository
    if changed := await differences(repository, agreed, wanted.files):
        await _require_plain(view, list(changed))
        changes = await view.changes()
        await working_tree(view, changes)  # so that the view's index knows the untracked files
        known = set((await view.git("ls-files", "-z")).stdout.split(b"\0"))
        if found := await asyncio.to_thread(_ignored_in_the_way, view.checkout, changed.keys() - known, known):
            raise VivaError("CONFLICT", f"{found} would be overwritten", _HINT)
        await view.git("update-index", "-q", "--ignore-submodules", "--refresh", ok=None)
        if (merged := await view.git("read-tree", "-m", "-u", agreed, wanted.files, ok=None)).code:
            raise VivaError("CONFLICT", f"a file was changed in both places ({merged.cause})", _HINT)
    if committed := await differences(repository, wanted.head, view.head):
        entries = b"".join(b"%s\t%s\0" % (entry, path) for path, entry in committed.items())
        places = {"GIT_DIR": view.scratch, "GIT_WORK_TREE": view.checkout, "GIT_INDEX_FILE": view.admin / "index"}
        env = {name: str(path) for name, path in places.items()}
        await git(repository, "update-index", "--replace", "-z", "--index-info", stdin=entries, env=env)


async def keep_replaced(repository: Path, branch: str, before: State, wanted: State) -> None:
    """Uncommitted files that `wanted` changes may be the only copy, and a run's `git reset --hard` drops them all."""
    uncommitted = await differences(repository, before.head, before.files)
    if uncommitted.keys() & await differences(repository, before.files, wanted.files):
        tree = (await git(repository, "rev-parse", f"{before.files}^{{tree}}")).text
        kept = await commit_tree(repository, tree, [before.head], "Keep the uncommitted files that a run changed\n")
        ref = f"{task_refs('replaced', branch)}/{tree[:10]}"
        await git(repository, "update-ref", "--no-deref", ref, kept, config={"core.fsync": "committed,reference"})


def _require_calm(view: View) -> None:
    if what := view.operation or ("git command" if (view.admin / "index.lock").exists() else None):
        raise VivaError("CONFLICT", f"a {what} is under way in {view.checkout}", "Finish or abort it.")


async def _require_plain(view: View, paths: list[bytes]) -> None:
    """Viva runs none of the owner's filters on files that an agent may have written."""
    for path, name in (await view.filtered(paths)).items():
        message = f"{path.decode(errors='replace')} needs the git filter {name}"
        raise VivaError("CONFLICT", message, "Commit it, or merge it yourself.")


def _ignored_in_the_way(checkout: Path, added: set[bytes], known: set[bytes]) -> Path | None:
    """`read-tree` overwrites ignored files without a word."""
    for name in (Path(os.fsdecode(each)) for each in added):
        below = (each.relative_to(checkout) for each in (checkout / name).rglob("*"))
        for part in (name, *name.parents[:-1], *below):
            path = checkout / part
            if os.fsencode(part) not in known and (path.is_symlink() or path.is_file()):
                return path
    return None
