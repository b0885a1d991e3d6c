"""Worktrees: what they hold, and clearing them away."""

import asyncio
from collections.abc import Iterator
from pathlib import Path

from msgspec.structs import replace

from vivad.api.call import Call, ChannelCaller
from vivad.api.command import handles
from vivad.delivery.cleaning import Cleaner, standing
from vivad.git.bases import choose_base
from vivad.git.git import one_moment
from vivad.git.owners_checkouts import linked_checkouts
from vivad.git.removal import size_of
from vivad.model.errors import VivaError
from vivad.model.execution import Execution
from vivad.model.places import Worktree
from vivad.model.redaction import redact
from vivad.model.work import Task
from vivad.policy.disk import Retention
from vivad.protocol.command import reply_from
from vivad.protocol.worktree import (
    CLEAN,
    DIFF,
    LIST,
    PATH,
    CleanedUp,
    Cleaning,
    DiffRequest,
    Folder,
    ListedWorktree,
    OfVariant,
    Patch,
    WorktreeFilter,
)
from vivad.report.patches import changes_in
from vivad.store.store import Store
from vivad.system.component import component
from vivad.worktrees import queries
from vivad.worktrees.listing import repository_around, scope_of
from vivad.worktrees.queries import latest_worktrees, worktrees_of
from vivad.worktrees.worktrees import choose

PATCH_LIMIT = 8 << 20
_AT_ONCE = 4


@component
class WorktreeHandlers:
    store: Store
    cleaner: Cleaner
    retention: Retention

    @handles(LIST)
    async def list_(self, call: Call, args: WorktreeFilter) -> list[ListedWorktree]:
        turns = asyncio.Semaphore(_AT_ONCE)
        scope = scope_of(self.store, args.project, args.workspace, call.at_terminal and args.task is None)
        repository = repository_around(self.store, call.path(args.repo)) if args.repo else None
        found = queries.live_worktrees(
            self.store, *scope, args.task and call.task(args.task).id, repository, args.limit
        )

        async def view(worktree: Worktree) -> ListedWorktree:
            async with turns:
                (state, problem), size = await standing(worktree), await size_of(Path(worktree.path))
            task = self.store[Task].get(worktree.task_id)
            facts = {"state": state, "problem": problem, "size_bytes": size}
            return reply_from(ListedWorktree, worktree, **facts, title=task.title, task_status=task.status)

        with one_moment():
            listed = await asyncio.gather(*map(view, found))
        owners = self._owners(scope, repository)
        listed += [each for each in owners if not args.task or each.task_id == call.task(args.task).id]
        return listed[: args.limit]

    def _owners(self, scope: tuple[str | None, str | None], only: str | None) -> Iterator[ListedWorktree]:
        bound = (path for project in queries.projects(self.store, *scope) for path in project.repositories)
        adopted = queries.adopted_tasks(self.store)
        for repository in (path for path in dict.fromkeys(bound) if only in (None, path)):
            for each in linked_checkouts(Path(repository)):
                path = str(each.path)
                row = ListedWorktree(repository=repository, path=path, branch=each.branch, state="yours", title=path)
                if task := adopted.get(path):
                    row.task_id, row.task_status = task.id, task.status
                yield row

    @handles(CLEAN)
    async def clean(self, call: Call, args: Cleaning) -> CleanedUp:
        results = []
        named = {each.id: each for reference in args.ids for each in _named(call, reference)}
        worktrees = list(named.values()) if args.ids else queries.live_worktrees(self.store)[::-1]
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
        removed, kept = [each for each in results if each.removed], [each for each in results if not each.removed]
        return CleanedUp(removed, kept, sum(each.freed_bytes for each in results), args.dry_run)

    @handles(PATH)
    def path(self, call: Call, args: OfVariant) -> Folder:
        task, worktrees = _meant(call, args)
        folder = worktrees[0].path if worktrees else task.work_location and task.work_location.path
        if task.origin and task.origin.adopted:
            folder = task.origin.checkout or task.repositories[0]
        if not folder or not Path(folder).is_dir():
            cause = f"{folder} is gone" if folder else "it has not run yet"
            raise VivaError(
                "NOT_FOUND", f"task {task.id} has no folder: {cause}", f"See `vivactl task show {task.id}`."
            )
        return Folder(task.id, folder)

    @handles(DIFF)
    async def diff_(self, call: Call, args: DiffRequest) -> list[Patch]:
        task, worktrees = _meant(call, args)
        if not worktrees:
            cause = "it has not started" if task.has_worktree else "it only reads, or has no repository"
            raise VivaError(
                "NOT_FOUND", f"task {task.id} has no worktree: {cause}", f"See `vivactl task show {task.id}`."
            )
        limit = 0 if args.stat else PATCH_LIMIT // len(worktrees)
        patches = [await changes_in(self.store, each, limit) for each in worktrees]
        secrets = list(self.store.secrets)
        for each in patches if isinstance(call.caller, ChannelCaller) else ():  # A run may have written a key down.
            each.patch = await asyncio.to_thread(redact, each.patch, secrets)
            each.files = [replace(file, path=redact(file.path, secrets)) for file in each.files]
        return patches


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
