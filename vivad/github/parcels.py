"""What a task has to deliver: one commit in each repository that it changed."""

from pathlib import Path

from msgspec import Struct

from vivad.github.hosting import remotes
from vivad.model.errors import VivaError
from vivad.model.execution import Execution
from vivad.model.github import Uncommitted
from vivad.model.work import Checkout, Task
from vivad.repos.bases import default_branch
from vivad.repos.config import read_config
from vivad.repos.evidence import Commit, Diffstat, diffstat, head, own_commits, result_of
from vivad.repos.git import resolve
from vivad.repos.inspection import inspect
from vivad.repos.snapshots import snapshot
from vivad.viva import Viva


class Parcel(Struct):
    repository: Path
    branch: str
    commit: str
    into: str  # the branch that it is meant for
    commits: list[Commit]
    commits_total: int
    stat: Diffstat


def writing_runs(viva: Viva, task: Task, variant: str | None) -> list[Execution]:
    """The runs that wrote the worktree to deliver, oldest first."""
    runs = viva.store[Execution].where("task_id = ? AND writes IS NOT NULL ORDER BY rowid", task.id)
    variants = list(dict.fromkeys(variant_of(run) for run in runs))
    if not variants:
        raise VivaError("CONFLICT", f"task {task.id} has no branch to deliver", "Only a run in write mode makes one.")
    if variant is None and len(variants) == 1:
        return runs
    if variant not in variants:
        names = ", ".join(name or "''" for name in variants)
        raise VivaError("USAGE", f"task {task.id} has the variants {names}", "Choose one with --variant.")
    return [run for run in runs if variant_of(run) == variant]


def variant_of(run: Execution) -> str:
    return (run.writes or "").partition("/")[2]


async def pack(runs: list[Execution], into: str | None, uncommitted: Uncommitted | None) -> list[Parcel]:
    parcels = []
    for checkout in runs[-1].checkouts:
        assert checkout.branch and checkout.base
        repository, commit = Path(checkout.repository), await _result(checkout, uncommitted)
        commits, total, start = await own_commits(repository, checkout.base, commit)
        if total:
            target = into or await _meant_for(repository, runs[0].options.base)
            stat = await diffstat(repository, start, commit)
            parcels.append(Parcel(repository, checkout.branch, commit, target, commits, total, stat))
    if not parcels:
        task_id = runs[-1].task_id
        message = f"task {task_id} has no commit that your own branches lack"
        raise VivaError("CONFLICT", message, f"See `vivactl diff {task_id}`.")
    return parcels


async def _result(checkout: Checkout, uncommitted: Uncommitted | None) -> str:
    assert checkout.worktree and checkout.branch
    repository, worktree = Path(checkout.repository), Path(checkout.worktree)
    if not worktree.is_dir():
        return await head(repository, checkout.branch)
    if uncommitted == "include":
        return await snapshot(repository, worktree, checkout.branch)
    async with inspect(repository, worktree, checkout.branch) as view:
        changes = [] if uncommitted else await view.changes()
        if changes:
            names = ", ".join(path.decode(errors="replace") for path in changes[:5])
            more = f" and {len(changes) - 5} more" if len(changes) > 5 else ""
            hint = "Say `--uncommitted include` or `--uncommitted leave`."
            raise VivaError("CONFLICT", f"{worktree} has uncommitted changes: {names}{more}", hint)
        return (await result_of(view, checkout.branch))[0]


async def _meant_for(repository: Path, base: str | None) -> str:
    """The branch that the task was told to start from, or else the default branch."""
    if base and not base.startswith("viva/"):
        names = remotes(await read_config(repository))
        remote, _, rest = base.partition("/")
        name = rest if remote in names else base
        for ref in (f"refs/heads/{name}", *(f"refs/remotes/{each}/{name}" for each in names)):
            if name != "HEAD" and not {"~", "^", "@"} & set(name) and await resolve(repository, ref):
                return name
    if branch := await default_branch(repository):
        return branch
    raise VivaError("INVALID", f"{repository} has no default branch", "Name the branch with --into.")
