"""Where a request was made: in which checkout of the repository, and in which of its folders."""

import os
from pathlib import Path

from msgspec.structs import replace

from vivad.api.call import Call
from vivad.git.discovery import checkout_around, discover
from vivad.git.git import git
from vivad.git.layout import branch_at, read_line
from vivad.model.errors import VivaError
from vivad.model.origin import Origin


async def origin_of(call: Call, repo: list[str], no_repo: bool) -> Origin | None:
    """A member's subtask starts where its own task did."""
    if no_repo:
        return None
    if call.run:
        above = call.task(call.own.task_id)
        if not above.origin or (repo and len(above.repositories) > 1):
            return None
        return replace(above.origin, branch=None, adopted=False, pull=None)
    path = call.path(next(iter(repo), "."))
    repository = await discover(path)
    if repository is None or (around := checkout_around(path)) is None:
        return None
    top, admin = around
    head, folder = read_line(admin / "HEAD").removeprefix("ref: "), path.relative_to(top)
    # From an ignored or new folder, the work starts in the nearest one that a worktree will have too.
    while folder.parts and not (path.is_dir() and await _is_tracked(repository, head, folder)):
        path, folder = path.parent, folder.parent
    others = {}
    for other in map(call.path, repo[1:]):
        if (main := await discover(other)) and (found := checkout_around(other)) and found[0] != main:
            others[str(main)] = str(found[0])
    checkout = None if top == repository else str(top)
    return Origin(checkout, branch_at(admin), str(folder) if folder.parts else None, others=others)


def folder_in(call: Call, top: Path, given: str, must_exist: bool) -> str:
    """What `--dir` means: a path from the caller's folder if there is one in the checkout, and else from its top."""
    near = call.path(given) if call.cwd or os.path.isabs(given) else None
    path = near if near and near.is_dir() and near.is_relative_to(top) else call.path(str(top / given))
    inside = path.is_relative_to(top) and ".git" not in path.relative_to(top).parts
    if not inside or (must_exist and not path.is_dir()):
        raise VivaError("INVALID", f"{given} is not a folder in {top}", "Give --dir a path such as packages/web.")
    return str(path.relative_to(top))


async def _is_tracked(repository: Path, head: str, folder: Path) -> bool:
    found = await git(repository, "rev-parse", "-q", "--verify", "--end-of-options", f"{head}:{folder}", ok=None)
    return not found.code
