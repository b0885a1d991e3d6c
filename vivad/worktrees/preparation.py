"""Makes the place where a dispatch will run."""

import asyncio
from functools import partial
from pathlib import Path
from typing import Literal
from weakref import WeakValueDictionary

from vivad.git.bases import Base, choose_base, refresh_base
from vivad.git.checkouts import add_worktree
from vivad.git.evidence import last_commit
from vivad.git.git import resolve
from vivad.git.inspection import branch_tip
from vivad.git.layout import admin_dir, common_dir
from vivad.git.leftovers import note_head
from vivad.git.merges import combine, is_merged
from vivad.git.own_objects import copy_to_repository
from vivad.git.owners_checkouts import owners_checkouts
from vivad.git.removal import is_present
from vivad.model.errors import VivaError
from vivad.model.execution import Dispatch
from vivad.model.home import Home
from vivad.model.language import english
from vivad.model.origin import Link, Origin
from vivad.model.places import Worktree
from vivad.model.record import seconds_of, stamp
from vivad.model.work import Checkout, Output, Task, WorkLocation
from vivad.protocol.events import WorktreeAdded, WorktreeMissing
from vivad.store.repositories import repository_at
from vivad.store.store import Store
from vivad.system.component import component
from vivad.worktrees.candidates import read_worktree
from vivad.worktrees.links import follow_rename, take_in
from vivad.worktrees.queries import latest_worktrees, worktree_at, worktrees_of
from vivad.worktrees.results import is_written
from vivad.worktrees.setup import WorktreeSetup
from vivad.worktrees.starting_points import existing_start
from vivad.worktrees.worktrees import choose, place_of

_choosing: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()
_setting_up: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()


@component
class WorktreePreparation:
    store: Store
    home: Home
    setup: WorktreeSetup

    async def prepare(self, task: Task, dispatch: Dispatch) -> tuple[WorkLocation, list[Checkout]]:
        """It may be cancelled or cut short by a crash at any point, and is then called again."""
        if not task.repositories:
            scratch = self.home.scratch / task.id
            scratch.mkdir(parents=True, exist_ok=True)
            return WorkLocation("scratch", str(scratch), None, dispatch.mode), []
        for repository in task.repositories:
            common_dir(Path(repository))  # says so if it was moved
        origin = task.origin or Origin()
        origins = {path: Origin(origin.others.get(path)) for path in task.repositories} | {task.repositories[0]: origin}
        # Until a member has written, an adopted worktree is read where it is.
        in_place = origin.adopted and not (dispatch.writes or worktrees_of(self.store, task.id))
        if in_place or not task.has_worktree:
            reading = [self._to_read(*each, dispatch) for each in origins.items()]
            first = reading[0]
            kind: Literal["worktree", "repository"] = "worktree" if first.worktree else "repository"
            path = first.worktree or first.reads or first.repository
            return WorkLocation(kind, path, first.branch, dispatch.mode, _folder(path, dispatch)), reading
        async with _choosing.setdefault(task.id, asyncio.Lock()):
            worktrees = [await self._recorded(*each, dispatch) for each in origins.items()]
        checkouts = []
        for each in worktrees:
            if not Path(each.path).exists() and (each.set_up or admin_dir(*each.place[:2]).exists()):
                await self.store.persist(partial(self._record_loss, each, dispatch))
            await add_worktree(*each.place, each.base)
            await self._bring_up_to_date(task, each, dispatch)
            tip = await last_commit(*each.place)
            checkouts.append(Checkout(each.repository, each.path, each.branch, each.base, tip))
        # A reader waits too: it could write the caches that setup, with its secrets, is using.
        async with _setting_up.setdefault(worktrees[0].path, asyncio.Lock()):
            for each in worktrees if dispatch.mode == "write" and not dispatch.machine else []:
                try:
                    await self.setup.set_up(each, checkouts, dispatch)
                except VivaError:  # No run follows, whose end would note it.
                    note_head(*each.place[:2])
                    raise
        path, branch = worktrees[0].path, worktrees[0].branch
        return WorkLocation("worktree", path, branch, dispatch.mode, _folder(path, dispatch)), checkouts

    async def _bring_up_to_date(self, task: Task, worktree: Worktree, dispatch: Dispatch) -> None:
        if worktree.among(task.outputs):
            await refresh_base(Path(worktree.repository), worktree.base_ref, seconds_of(dispatch.queued_at))
        if dispatch.writes:
            await follow_rename(self.store, worktree)
        # A review that was ordered in advance is of the commit that the writer left.
        if worktree.link and (dispatch.writes or not (dispatch.spec.automatic or is_written(self.store, worktree))):
            await take_in(self.store, worktree)

    def _to_read(self, repository: str, origin: Origin, dispatch: Dispatch) -> Checkout:
        """The worktree of the task that it comes after, if there is just one, and else where it was asked for."""
        earlier = [each for each in self._earlier(repository, dispatch) if not each.removed_at]
        if len(earlier) == 1 and is_present(*earlier[0].place[:2]):
            return Checkout(repository, earlier[0].path, earlier[0].branch, earlier[0].base)
        if origin.checkout is None:
            return Checkout(repository)
        if (own := worktree_at(self.store, origin.checkout)) and is_present(*own.place[:2]):
            return Checkout(repository, own.path, own.branch, own.base)
        if Path(origin.checkout) not in (each.path for each in owners_checkouts(Path(repository))):
            message = f"{origin.checkout}, where the task was asked for, is no longer a worktree of {repository}"
            raise VivaError("NOT_FOUND", message, "Put it back, or ask again from the checkout that you mean.")
        return Checkout(repository, reads=origin.checkout)

    def _earlier(self, repository: str, dispatch: Dispatch) -> list[Worktree]:
        chosen = (each for id in dispatch.options.after for each in choose(latest_worktrees(self.store, id), id))
        return [each for each in chosen if each.repository == repository]

    def _record_loss(self, worktree: Worktree, dispatch: Dispatch) -> None:
        """It was deleted by hand, with all that setup made."""
        self.store[Worktree].update(worktree, set_up=False)
        self.store.journal.append(WorktreeMissing.of(worktree), dispatch)

    async def _recorded(self, repository: str, origin: Origin, dispatch: Dispatch) -> Worktree:
        """The base is chosen once, and is on record before anything is made on disk."""
        options = dispatch.options
        siblings = [each for each in worktrees_of(self.store, dispatch.task_id) if each.repository == repository]
        if own := next((each for each in siblings if each.variant == options.variant), None):
            return own
        # Variants are compared, so they start from the very same commit.
        like = next((each for each in siblings if (each.asked_base, each.after) == (options.base, options.after)), None)
        link: Link | None
        if existing := await existing_start(Path(repository), origin, options, seconds_of(dispatch.queued_at)):
            base, link = existing
        else:
            base = Base(like.base_ref, like.base, like.note) if like else await self._base(repository, origin, dispatch)
            link = Link(origin.branch, base.commit, base.commit, inherited=False) if origin.branch else None
        settings = repository_at(self.store, repository)
        prefix = (settings and settings.branch_prefix) or ""
        _, path, branch = place_of(self.home, repository, dispatch.task_id, options.variant, prefix)
        worktree = Worktree(
            id=self.store[Worktree].new_id(),
            task_id=dispatch.task_id,
            variant=options.variant,
            repository=repository,
            path=str(path),
            branch=branch,
            base=base.commit,
            base_ref=base.ref,
            note=base.note,
            asked_base=options.base,
            after=options.after,
            link=link,
            created_at=stamp(),
        )

        def record() -> Worktree:
            self.store.journal.append(WorktreeAdded.of(worktree), dispatch)
            return self.store[Worktree].insert(worktree)

        return await self.store.persist(record)

    async def _base(self, repository: str, origin: Origin, dispatch: Dispatch) -> Base:
        earlier = self._earlier(repository, dispatch)
        path, asked_at = Path(repository), seconds_of(dispatch.queued_at)
        found = [(each, await self._result(each)) for each in earlier]
        results = {f"task {each.task_id}": commit for each, commit in found if commit}
        cleaned = [each for each, commit in found if not commit]
        if results and not cleaned and not dispatch.options.base:
            ref = earlier[0].base_ref
        else:
            requested = dispatch.options.base or next((each.asked_base for each in cleaned), None)
            base = await choose_base(path, requested, asked_at, origin.on)
            for each in cleaned:  # It may have been merged elsewhere, or hold only what it was built on.
                last = each.result or ((output := self._output(each)) and output.head)
                if last and await resolve(path, last) and not await is_merged(path, last, base.commit):
                    results[f"task {each.task_id}"] = last
            if not results:
                return base
            ref, results = base.ref, results | {base.ref: base.commit}
        return Base(ref, await combine(path, results), english(f"started from {' and '.join(results)}"))

    async def _result(self, worktree: Worktree) -> str | None:
        """None if it was cleaned away, by Viva or by hand."""
        repository, path, branch = worktree.place
        if worktree.removed_at and worktree.recovery:
            raise VivaError(
                "CONFLICT",
                english(f"the result of task {worktree.task_id} was discarded"),
                english(f"Leave --after out, or start from it all the same with --base {worktree.recovery}."),
            )
        if worktree.removed_at:
            return None
        if is_present(repository, path):
            commit = (await read_worktree(worktree)).commit
            await copy_to_repository(repository, commit)
            return commit
        if (output := self._output(worktree)) and output.uncommitted_total:
            raise VivaError(
                "NOT_FOUND",
                f"task {worktree.task_id} left uncommitted files in {path}, which was moved or deleted",
                f"Move it back, or start from its commits alone with --base {branch} in place of --after.",
            )
        return await branch_tip(repository, branch)

    def _output(self, worktree: Worktree) -> Output | None:
        return worktree.among(self.store[Task].get(worktree.task_id).outputs)


def _folder(top: str, dispatch: Dispatch) -> str:
    """Where the run starts. The base may lack that folder, or an earlier run may have put a link in its place."""
    if dispatch.options.dir in (None, "."):
        return ""
    folder = Path(top).resolve() / str(dispatch.options.dir)
    if folder.resolve() != folder or folder.is_file():
        raise VivaError(
            "CONFLICT", f"{folder} is not a plain folder", "Dispatch again with --dir . to start at the top."
        )
    if dispatch.writes:
        folder.mkdir(parents=True, exist_ok=True)
    return str(dispatch.options.dir) if folder.is_dir() else ""
