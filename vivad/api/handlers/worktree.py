"""Worktrees: what they hold, and clearing them away."""

import asyncio
from pathlib import Path
from typing import Annotated, Any

import msgspec

from vivad.api.call import Call
from vivad.api.command import Id, command
from vivad.delivery.cleaning import Cleaner, standing
from vivad.git.bases import choose_base
from vivad.git.diffs import diff, diff_between
from vivad.git.git import one_moment, resolve
from vivad.git.removal import size_of
from vivad.model.errors import VivaError
from vivad.model.execution import Execution
from vivad.model.options import Arguments, Limit, about
from vivad.model.places import Worktree
from vivad.model.work import Task
from vivad.policy.disk import Retention
from vivad.store.store import Store
from vivad.system.component import component
from vivad.worktrees.listing import place_filters, repository_around
from vivad.worktrees.worktrees import choose, latest_worktrees, worktrees_of

PATCH_LIMIT = 8 << 20
_AT_ONCE = 4


class WorktreeFilter(Arguments):
    task: str | None = None
    repo: str | None = None
    project: str | None = None
    workspace: str | None = None
    limit: Limit = 200


class Cleaning(Arguments):
    ids: Annotated[list[str], about("Tasks, executions or worktrees. Default: all.")] = []
    discard: bool = False
    artifacts: bool = False
    dry_run: bool = False


class OfVariant(Id):
    variant: Annotated[str | None, about("Default: the one picked, or the only one.")] = None


class DiffArguments(OfVariant):
    stat: Annotated[bool, about("Only the counts, without the patch.")] = False


@component
class WorktreeHandlers:
    store: Store
    cleaner: Cleaner
    retention: Retention

    @command("worktree.list")
    async def list_(self, call: Call, args: WorktreeFilter) -> list[dict[str, Any]]:
        """Worktrees, newest first, with their size and whether their work is merged."""
        turns = asyncio.Semaphore(_AT_ONCE)
        places = place_filters(self.store, args.project, args.workspace, owner=args.task is None)
        filters = {
            f"EXISTS (SELECT 1 FROM tasks WHERE id = task_id AND {clause})": value for clause, value in places.items()
        }
        filters["task_id = ?"] = args.task and call.task(args.task).id
        filters["repository = ?"] = repository_around(self.store, call.path(args.repo)) if args.repo else None
        filters["removed_at IS NULL AND ?"] = True

        async def view(worktree: Worktree) -> dict[str, Any]:
            async with turns:
                (state, problem), size = await standing(worktree), await size_of(Path(worktree.path))
            task = self.store[Task].get(worktree.task_id)
            facts = {"state": state, "problem": problem, "size_bytes": size, "title": task.title}
            return msgspec.structs.asdict(worktree) | facts | {"task_status": task.status}

        with one_moment():
            return await asyncio.gather(*map(view, self.store[Worktree].newest(args.limit, filters)))

    @command("worktree.clean", tool=False)
    async def clean(self, call: Call, args: Cleaning) -> dict[str, Any]:
        """Remove the worktrees of closed tasks that are merged or unchanged, and say why the others are kept."""
        results = []
        named = {each.id: each for reference in args.ids for each in _named(call, reference)}
        worktrees = list(named.values()) if args.ids else self.store[Worktree].where("removed_at IS NULL")
        closed = {each.id: each for each in worktrees if self.store[Task].get(each.task_id).status == "closed"}
        # Work is often merged on the server, and nobody has pulled since. A repository that is gone is reported below.
        bases = {(Path(each.repository), each.asked_base) for each in closed.values()}
        await asyncio.gather(*(choose_base(*base) for base in bases), return_exceptions=True)
        for worktree in worktrees:
            discard = args.discard and (bool(args.ids) or worktree.id in closed)  # an open task's work only by name
            cleaning = self.cleaner.clean(worktree, discard=discard, artifacts=args.artifacts, dry_run=args.dry_run)
            results.append(await cleaning)
        if not args.dry_run:
            await self.retention.sweep()
        return {
            "removed": [each for each in results if each.removed],
            "kept": [each for each in results if not each.removed],
            "freed_bytes": sum(each.freed_bytes for each in results),
            "dry_run": args.dry_run,
        }

    @command("worktree.path", tool=False)
    def path(self, call: Call, args: OfVariant) -> dict[str, str]:
        """The folder that holds a task's work."""
        task, worktrees = _meant(call, args)
        folder = worktrees[0].path if worktrees else task.work_location and task.work_location.path
        if not folder or not Path(folder).is_dir():
            cause = f"{folder} is gone" if folder else "it has not run yet"
            raise VivaError(
                "NOT_FOUND", f"task {task.id} has no folder: {cause}", f"See `vivactl task show {task.id}`."
            )
        return {"task_id": task.id, "path": folder}

    @command("diff", needs="anyone")
    async def diff_(self, call: Call, args: DiffArguments) -> list[dict[str, Any]]:
        """All that a task has changed since its base, uncommitted files included: a patch for each repository."""
        task, worktrees = _meant(call, args)
        if not worktrees:
            cause = "it has not started" if task.has_worktree else "it only reads, or has no repository"
            raise VivaError(
                "NOT_FOUND", f"task {task.id} has no worktree: {cause}", f"See `vivactl task show {task.id}`."
            )
        limit = 0 if args.stat else PATCH_LIMIT // len(worktrees)
        return [await changes_in(each, limit) for each in worktrees]


async def changes_in(worktree: Worktree, limit: int) -> dict[str, Any]:
    repository = Path(worktree.repository)
    if not worktree.removed_at:
        found = await diff(*worktree.place, worktree.base, limit, worktree.base_ref)
    elif worktree.result and (commit := await resolve(repository, worktree.result)):
        found = await diff_between(repository, worktree.base, commit, commit, limit, worktree.base_ref)
    else:
        hint = f"Merged work is in {worktree.base_ref}."
        raise VivaError("NOT_FOUND", f"{worktree.branch} was cleaned away, and git no longer has its commits", hint)
    where = {name: getattr(worktree, name) for name in ("task_id", "repository", "branch", "variant", "base", "note")}
    return where | msgspec.structs.asdict(found.stat) | {"patch": found.patch, "truncated": found.truncated}


def _meant(call: Call, args: OfVariant) -> tuple[Task, list[Worktree]]:
    subject, variant = call.subject(args.id), args.variant
    if isinstance(subject, Execution):
        variant = variant or subject.options.variant
        subject = call.task(subject.task_id)
    return subject, choose(latest_worktrees(call.store, subject.id), subject.id, variant)


def _named(call: Call, reference: str) -> list[Worktree]:
    if reference.startswith(Worktree.letter):
        return [call.store[Worktree].find(reference)]
    subject = call.subject(reference)
    if not isinstance(subject, Execution):
        return worktrees_of(call.store, subject.id)
    return [each for each in worktrees_of(call.store, subject.task_id) if each.variant == subject.options.variant]
