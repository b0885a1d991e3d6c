"""What a task has to deliver: one commit in each repository that it changed."""

from pathlib import Path

from msgspec import Struct

from vivad.github.hosting import remotes
from vivad.model.errors import VivaError
from vivad.model.github import Uncommitted
from vivad.model.places import Worktree
from vivad.repos.bases import default_branch
from vivad.repos.config import read_config
from vivad.repos.evidence import Commit, Diffstat, diffstat, head, own_commits, result_of
from vivad.repos.git import resolve
from vivad.repos.inspection import inspect
from vivad.repos.snapshots import snapshot


class Parcel(Struct):
    repository: Path
    branch: str
    commit: str
    into: str  # the branch that it is meant for
    commits: list[Commit]
    commits_total: int
    stat: Diffstat
    after: list[str]  # the tasks whose work it holds beside its own


async def pack(worktrees: list[Worktree], into: str | None, uncommitted: Uncommitted | None) -> list[Parcel]:
    parcels = []
    for worktree in worktrees:
        repository, commit = Path(worktree.repository), await _result(worktree, uncommitted)
        commits, total, start = await own_commits(repository, worktree.base, commit)
        if total:
            target = into or await _meant_for(repository, worktree.base_ref)
            stat = await diffstat(repository, start, commit)
            parcels.append(Parcel(repository, worktree.branch, commit, target, commits, total, stat, worktree.after))
    if not parcels:
        task_id = worktrees[0].task_id
        message = f"task {task_id} has no commit that your own branches lack"
        raise VivaError("CONFLICT", message, f"See `vivactl diff {task_id}`.")
    return parcels


async def _result(worktree: Worktree, uncommitted: Uncommitted | None) -> str:
    repository, path, branch = worktree.place
    if not path.is_dir():
        return await head(repository, branch)
    if uncommitted == "include":
        return await snapshot(repository, path, branch)
    async with inspect(repository, path, branch) as view:
        changes = [] if uncommitted else await view.changes() + await view.changes_in_submodules()
        if changes:
            names = ", ".join(name.decode(errors="replace") for name in changes[:5])
            more = f" and {len(changes) - 5} more" if len(changes) > 5 else ""
            hint = "Say `--uncommitted include` or `--uncommitted leave`."
            raise VivaError("CONFLICT", f"{path} has uncommitted changes: {names}{more}", hint)
        return (await result_of(view, branch))[0]


async def _meant_for(repository: Path, base: str) -> str:
    """The branch that the task was told to start from, or else the default branch."""
    if not base.startswith("viva/"):
        names = remotes(await read_config(repository))
        remote, _, rest = base.partition("/")
        name = rest if remote in names else base
        for ref in (f"refs/heads/{name}", *(f"refs/remotes/{each}/{name}" for each in names)):
            if name != "HEAD" and not {"~", "^", "@"} & set(name) and await resolve(repository, ref):
                return name
    if branch := await default_branch(repository):
        return branch
    raise VivaError("INVALID", f"{repository} has no default branch", "Name the branch with --into.")
