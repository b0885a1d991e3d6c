"""The branch that a task's work is meant for. Delivery and the report's forecast must agree on it."""

from pathlib import Path

from vivad.git.bases import commits_at, default_branch
from vivad.git.config import read_config
from vivad.git.git import is_ancestor
from vivad.git.merges import is_merged_into_any
from vivad.model.branches import is_tasks_branch
from vivad.model.errors import VivaError


async def meant_for(repository: Path, base_ref: str) -> str:
    """The branch that the task was told to start from, or else the default branch."""
    remote, _, rest = base_ref.partition("/")
    name = rest if remote in (await read_config(repository)).remotes else base_ref
    if name != "HEAD" and not is_tasks_branch(name) and await tips_of(repository, name):
        return name
    if branch := await default_branch(repository):
        return branch
    raise VivaError("INVALID", f"{repository} has no default branch", "Name the branch with --into.")


async def tips_of(repository: Path, branch: str) -> list[str]:
    """Its commit here, and then as last fetched from each remote."""
    names = (await read_config(repository)).remotes
    refs = [f"refs/heads/{branch}", *(f"refs/remotes/{remote}/{branch}" for remote in names)]
    return list(dict.fromkeys((await commits_at(repository, *refs)).values()))


async def newest_tip(repository: Path, branch: str) -> str:
    """A fetched copy if that is ahead, and else the local one."""
    tips = await tips_of(repository, branch)
    if not tips:
        raise VivaError("NOT_FOUND", f"{repository} has no branch {branch}", "Check it out once.")
    newest = tips[0]
    for tip in tips[1:]:
        newest = tip if await is_ancestor(repository, newest, tip) else newest
    return newest


async def has_landed(repository: Path, base: str, commit: str, branch: str) -> bool:
    """Whether the branch has the work that leads from `base` to `commit`, by a merge or a squash."""
    return await is_merged_into_any(repository, base, commit, await tips_of(repository, branch))
