"""The branch that a task's work is meant for. Delivery and the report's forecast must agree on it."""

from pathlib import Path

from vivad.github.hosting import remotes
from vivad.model.errors import VivaError
from vivad.repos.bases import default_branch
from vivad.repos.config import read_config
from vivad.repos.git import git, is_ancestor
from vivad.repos.merges import is_merged


async def meant_for(repository: Path, base_ref: str) -> str:
    """The branch that the task was told to start from, or else the default branch."""
    remote, _, rest = base_ref.partition("/")
    name = rest if remote in remotes(await read_config(repository)) else base_ref
    if name != "HEAD" and not name.startswith("viva/") and await tips_of(repository, name):
        return name
    if branch := await default_branch(repository):
        return branch
    raise VivaError("INVALID", f"{repository} has no default branch", "Name the branch with --into.")


async def tips_of(repository: Path, branch: str) -> list[str]:
    """Its commit here, and then as last fetched from each remote."""
    names = remotes(await read_config(repository))
    refs = [f"refs/heads/{branch}", *(f"refs/remotes/{remote}/{branch}" for remote in names)]
    listing = await git(repository, "for-each-ref", "--format=%(refname) %(objectname)", *refs)
    found = (line.split(" ") for line in listing.text.splitlines())
    return list(dict.fromkeys(commit for ref, commit in found if ref in refs))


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
    # Commits that change no file would pass for squashed into any branch.
    hollow = commit != base and (await git(repository, "diff-tree", "--quiet", base, commit, ok=(0, 1))).code == 0
    holds = is_ancestor if hollow else is_merged
    return any([await holds(repository, commit, tip) for tip in await tips_of(repository, branch)])
