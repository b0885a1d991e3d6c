"""What a task has to deliver: its candidate, in each repository that it changed."""

from pathlib import Path

from msgspec import Struct

from vivad.delivery.records import Part
from vivad.delivery.targets import has_landed, meant_for
from vivad.git.evidence import Diffstat, diffstat, head, own_commits
from vivad.git.evidence import result_of as work_of
from vivad.git.inspection import inspect
from vivad.git.own_objects import own_objects
from vivad.model.candidate import Candidate
from vivad.model.errors import VivaError
from vivad.model.execution import Execution
from vivad.model.places import Worktree
from vivad.model.work import Commit, Task
from vivad.protocol.github import Delivered, Uncommitted
from vivad.store.store import Store
from vivad.store.task_facts import queued_for
from vivad.worktrees.candidates import read_worktree
from vivad.worktrees.flags.measuring import with_flags
from vivad.worktrees.queries import write_runs
from vivad.worktrees.results import result_of
from vivad.worktrees.worktrees import chosen_worktrees


class Changeset(Struct):
    task: Task
    worktree: Worktree
    writers: list[Execution]  # its last write runs, oldest first
    candidate: Candidate  # the worktree's, less any uncommitted files that the owner leaves out
    into: str  # the branch that it is meant for
    commits: list[Commit]
    commits_total: int
    stat: Diffstat

    @property
    def repository(self) -> Path:
        return Path(self.worktree.repository)

    @property
    def commit(self) -> str:
        return self.candidate.commit

    @property
    def has_uncommitted(self) -> bool:
        return self.candidate.commit != self.candidate.head

    @property
    def on_record(self) -> str | None:
        """The commit that reviews, proofs and approval spoke of when this was packed."""
        return self.worktree.candidate.commit if self.worktree.candidate else None

    @property
    def inherits(self) -> bool:
        """It goes on with a branch that was there before the task."""
        return bool(self.worktree.link and self.worktree.link.inherited)

    def part(self, result: Delivered) -> Part:
        return Part(self.task.id, self.worktree.variant, self.worktree.id, self.on_record or self.commit, result)


async def pack(
    store: Store, task_id: str, variant: str | None, into: str | None, uncommitted: Uncommitted | None
) -> list[Changeset]:
    """Call it after `look_at`."""
    task, worktrees = store[Task].get(task_id), chosen_worktrees(store, task_id, variant)
    variant = worktrees[0].variant if worktrees else None
    if result_of(store, task_id, variant).state == "working" or (not worktrees and queued_for(store, task_id)):
        raise VivaError("CONFLICT", f"task {task_id} is still being worked on", f"First `vivactl wait {task_id}`.")
    if not (writers := write_runs(store, task_id, variant, last=30) if worktrees else []):
        hint = "Only a run in write mode makes one, and `vivactl worktree clean` removes it."
        raise VivaError("CONFLICT", f"task {task_id} has no branch to deliver", hint)
    changesets, landed = [], None
    for each in worktrees:
        with own_objects(repository := Path(each.repository)):
            candidate = await _candidate(store, each, uncommitted)
            if candidate.commit == each.base and not each.after:  # with --after, its base holds what it builds on
                continue
            target = into or await meant_for(repository, each.base_ref)
            if await has_landed(repository, each.base, candidate.commit, target):
                landed = target
                continue
            commits, total, start = await own_commits(repository, each.base, candidate.commit, each.base_ref)
            stat = await diffstat(repository, start, candidate.commit)
        changesets.append(Changeset(task, each, writers, candidate, target, commits, total, stat))
    if landed and not changesets:
        hint = f"If you are done with it, `vivactl task close {task_id}`."
        raise VivaError("CONFLICT", f"task {task_id} is already merged into {landed}", hint)
    if not changesets:
        raise VivaError("CONFLICT", f"task {task_id} has no commit to deliver", f"See `vivactl diff {task_id}`.")
    return changesets


async def _candidate(store: Store, worktree: Worktree, uncommitted: Uncommitted | None) -> Candidate:
    """The one on record, if git confirms it. Any other commit is looked through for flags of its own."""
    repository, path, branch = worktree.place
    if not path.is_dir():
        last = commit = await head(repository, branch)
    else:
        if not uncommitted:
            await _refuse_uncommitted(worktree)
        async with inspect(*worktree.place) as view:
            last = commit = (await work_of(view, branch))[0]
        if uncommitted == "include":
            commit = (await read_worktree(worktree)).commit
    if worktree.candidate and worktree.candidate.commit == commit:
        return worktree.candidate
    return await with_flags(store, worktree, Candidate(last, commit, None), after_run=False)


async def _refuse_uncommitted(worktree: Worktree) -> None:
    now = await read_worktree(worktree)
    if now.commit == now.head and not now.unstorable:  # All that lies there is what a check wrote.
        return
    async with inspect(*worktree.place) as view:
        changes = await view.changes() + await view.changes_in_submodules()
    if changes:
        names = ", ".join(name.decode(errors="replace") for name in changes[:5])
        more = f" and {len(changes) - 5} more" if len(changes) > 5 else ""
        hint = "Say `--uncommitted include` or `--uncommitted leave`."
        raise VivaError("CONFLICT", f"{worktree.path} has uncommitted changes: {names}{more}", hint)
