"""Removing worktrees, and never with them work that exists nowhere else."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Literal

from vivad.git.ignored import build_output, free
from vivad.git.inspection import branch_tip
from vivad.git.layout import git_dir, unfinished_marker
from vivad.git.only_copies import only_copies
from vivad.git.removal import (
    State,
    is_present,
    keep_for_recovery,
    keep_later_strays,
    remove_worktree,
    require_removable,
    size_of,
    state_of,
)
from vivad.git.snapshots import snapshot
from vivad.model.errors import VivaError
from vivad.model.execution import Dispatch
from vivad.model.language import english
from vivad.model.places import Worktree
from vivad.model.record import stamp
from vivad.model.work import Task
from vivad.policy.dependencies import Dependencies
from vivad.protocol.events import WorktreeArtifactsFreed, WorktreeRemoved
from vivad.protocol.worktree import Cleaned
from vivad.runs.queue import Queue
from vivad.runs.runs import Runs
from vivad.runs.tasks import Tasks
from vivad.store.store import Store
from vivad.system.component import component
from vivad.worktrees.queries import worktrees_of
from vivad.worktrees.setup import WorktreeSetup

_WORK = {
    "unmerged": english("it has commits that are not merged"),
    "uncommitted": english("it has uncommitted changes"),
}


async def standing(worktree: Worktree) -> tuple[State | Literal["missing"], str | None]:
    """How its work stands, and what is wrong if it or its repository was moved or deleted."""
    repository, path, _ = worktree.place
    try:
        state = await state_of(*worktree.place, worktree.base_ref, worktree.base)
        if is_present(repository, path):
            return state, None
    except VivaError as error:
        return "missing", error.message
    except OSError as error:
        return "missing", str(error)
    if unfinished_marker(repository, path).exists():
        return state, english("its checkout has not finished")
    if path.exists():
        return "missing", english(f"{repository} no longer knows this folder")
    return "missing", english(f"its folder was moved or deleted; the branch is {state}")


@component
class Cleaner:
    store: Store
    dependencies: Dependencies
    queue: Queue
    runs: Runs
    setup: WorktreeSetup
    tasks: Tasks

    def __post_init__(self) -> None:
        self._held: set[str] = set()

    def why_wait(self, dispatch: Dispatch) -> str | None:
        return english("its worktree is being cleaned") if dispatch.task_id in self._held else None

    def in_use(self, task_id: str) -> str | None:
        if self.queue.is_busy(task_id):
            return english("its task is running or queued")
        for run in self.runs.live.values():
            if task_id in run.execution.options.after and not run.execution.writes:
                return english(f"{run.execution.id} is reading it")
        return english("it is already being cleaned") if task_id in self._held else None

    @contextmanager
    def holding(self, task_id: str) -> Iterator[None]:
        """No run of the task starts meanwhile."""
        self._held.add(task_id)
        try:
            yield
        finally:
            self._held.remove(task_id)
            self.queue.wake()

    async def clean(
        self, worktree: Worktree, *, discard: bool = False, artifacts: bool = False, dry_run: bool = False
    ) -> Cleaned:
        """Remove it or say why not. `discard` gives up its work, to a recovery ref, even if its task is open."""
        cleaned = Cleaned(id=worktree.id, task_id=worktree.task_id, variant=worktree.variant, path=worktree.path)
        worktree = self.store[Worktree].get(worktree.id)
        if busy := english("it was just removed") if worktree.removed_at else self.in_use(worktree.task_id):
            cleaned.reason = busy
            return cleaned
        repository, path, _ = worktree.place
        with self.holding(worktree.task_id):
            try:
                await self._remove_if_safe(worktree, cleaned, discard, dry_run)
                if artifacts and not cleaned.removed and is_present(repository, path):
                    cleaned.freed_bytes = await self._free_artifacts(worktree, dry_run)
            except VivaError as error:
                cleaned.reason = f"{error.message}. {error.hint}"
            except OSError as error:
                cleaned.reason = str(error)
        return cleaned

    async def _remove_if_safe(self, worktree: Worktree, cleaned: Cleaned, discard: bool, dry_run: bool) -> None:
        repository, path, branch = worktree.place
        vanished = not path.exists() and not git_dir(repository)
        if not vanished and not git_dir(repository):
            hint = f"Move it back, or look through {path} and delete that folder yourself."
            raise VivaError("NOT_FOUND", english(f"there is no git repository at {repository} any more"), hint)
        state = "gone" if vanished else await state_of(*worktree.place, worktree.base_ref, worktree.base)
        if objection := self._objection(worktree, state, discard):
            cleaned.reason = objection
            return
        if not vanished:
            await asyncio.to_thread(require_removable, *worktree.place)
            if found := await only_copies(*worktree.place):
                more = f" (and {len(found) - 1} more)" if found[1:] else ""
                hint = "Move it away or delete it yourself, then clean again."
                raise VivaError("CONFLICT", f"{found[0].path} {found[0].why}{more}", hint)
        size = await size_of(path)
        if not dry_run:
            if not vanished:
                recovery = await keep_for_recovery(*worktree.place) if state in _WORK else worktree.recovery
                with_files = state == "merged" and is_present(repository, path) and await snapshot(*worktree.place)
                result = recovery or with_files or await branch_tip(repository, branch) or worktree.result
                # Before the removal, so that a crash in it cannot lose the way back.
                await self.store.persist(
                    partial(self.store[Worktree].update, worktree, result=result, recovery=recovery)
                )
                await keep_later_strays(*worktree.place, worktree.base_ref)
                await remove_worktree(*worktree.place)
            await self.setup.clear_setup(worktree.id, worktree.path)
            await self.store.persist(partial(self._record_removal, worktree, state))
        cleaned.removed, cleaned.freed_bytes, cleaned.recovery = True, size, worktree.recovery
        cleaned.reason = "discarded" if state in _WORK else state

    def _objection(self, worktree: Worktree, state: str, discard: bool) -> str | None:
        task_id = worktree.task_id
        if waiting := self.dependencies.dependants(task_id):
            return english(f"task {waiting[0]} is waiting to start from it")
        if discard:
            return None
        if state in _WORK:
            return english(f"{_WORK[state]}; to give them up: vivactl worktree clean {worktree.id} --discard")
        if self.store[Task].get(task_id).status == "open":
            return english(f"it is {state}, but its task is open: vivactl task close {task_id}")
        return None

    def _record_removal(self, worktree: Worktree, state: str) -> None:
        self.store[Worktree].update(worktree, removed_at=stamp())
        self.store.journal.append(WorktreeRemoved.of(worktree, state=state), self.store[Task].get(worktree.task_id))
        self.dependencies.reconsider(worktree.task_id)
        self.store.note_standing(worktree.task_id)

    async def _free_artifacts(self, worktree: Worktree, dry_run: bool) -> int:
        kept = {folder for each in await only_copies(*worktree.place) for folder in (each.path, *each.path.parents)}
        paths = [path for path in await build_output(*worktree.place) if path not in kept]
        size = sum([await size_of(path) for path in paths])
        if paths and not dry_run:
            await self.store.persist(partial(self._record_freeing, worktree, size))
            await free(paths)
        return size

    def _record_freeing(self, worktree: Worktree, size: int) -> None:
        self.store[Worktree].update(worktree, set_up=False)
        task = self.store[Task].get(worktree.task_id)
        self.store.journal.append(WorktreeArtifactsFreed(id=worktree.id, bytes=size), task)

    async def retire_if_unchanged(self, task_id: str) -> None:
        """Close a task that changed nothing, and remove its worktrees and branches."""
        cleaner = self
        if cleaner.in_use(task_id):
            return
        with cleaner.holding(task_id):
            worktrees = worktrees_of(self.store, task_id)
            for each in worktrees:
                if (await standing(each))[0] != "unchanged" or await only_copies(*each.place):
                    return
            if self.queue.of_task(task_id):
                return
            await self.store.persist(
                lambda: self.tasks.close(self.store[Task].get(task_id), english("it changed nothing"))
            )
        for each in worktrees:
            await cleaner.clean(each)
