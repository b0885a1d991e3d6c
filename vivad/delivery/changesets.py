"""What a task has to deliver: one commit in each repository that it changed."""

from pathlib import Path

from msgspec import Struct

from vivad.delivery.targets import has_landed, meant_for
from vivad.git.evidence import Diffstat, diffstat, head, own_commits, result_of
from vivad.git.inspection import inspect
from vivad.git.snapshots import snapshot
from vivad.model.errors import VivaError
from vivad.model.places import Worktree
from vivad.model.work import Commit
from vivad.protocol.github import Uncommitted


class Changeset(Struct):
    repository: Path
    branch: str
    result: str  # the task's own commit
    commit: str  # the one to deliver, which is its twin once signed
    into: str  # the branch that it is meant for
    base_ref: str
    commits: list[Commit]
    commits_total: int
    stat: Diffstat
    after: list[str]  # the tasks whose work it holds beside its own


async def pack(worktrees: list[Worktree], into: str | None, uncommitted: Uncommitted | None) -> list[Changeset]:
    changesets, landed = [], None
    for each in worktrees:
        repository, commit = Path(each.repository), await _result(each, uncommitted)
        if commit == each.base and not each.after:  # with --after, its base holds the work that it builds on
            continue
        target = into or await meant_for(repository, each.base_ref)
        if await has_landed(repository, each.base, commit, target):
            landed = target
            continue
        commits, total, start = await own_commits(repository, each.base, commit, each.base_ref)
        stat = await diffstat(repository, start, commit)
        where = (repository, each.branch, commit, commit, target, each.base_ref)
        changesets.append(Changeset(*where, commits, total, stat, each.after))
    task_id = worktrees[0].task_id
    if landed and not changesets:
        hint = f"If you are done with it, `vivactl task close {task_id}`."
        raise VivaError("CONFLICT", f"task {task_id} is already merged into {landed}", hint)
    if not changesets:
        raise VivaError("CONFLICT", f"task {task_id} has no commit to deliver", f"See `vivactl diff {task_id}`.")
    return changesets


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
