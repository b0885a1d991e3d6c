"""Makes the place where a dispatch will run."""

import asyncio
from functools import partial
from pathlib import Path
from weakref import WeakValueDictionary

from vivad.model.errors import VivaError
from vivad.model.execution import Dispatch
from vivad.model.places import Worktree
from vivad.model.record import seconds_of, stamp
from vivad.model.work import Checkout, Task, WorkLocation
from vivad.places.setup import set_up
from vivad.places.worktrees import choose, latest_worktrees, place_of, worktrees_of
from vivad.repos.checkouts import Base, add_worktree, choose_base
from vivad.repos.evidence import head
from vivad.repos.layout import common_dir
from vivad.repos.merges import combine
from vivad.repos.removal import is_present
from vivad.repos.snapshots import snapshot
from vivad.viva import Viva

_choosing: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()


async def prepare_place(viva: Viva, task: Task, dispatch: Dispatch) -> tuple[WorkLocation, list[Checkout]]:
    """It may be cancelled or cut short by a crash at any point, and is then called again."""
    if not task.repositories:
        scratch = viva.home.scratch / task.id
        scratch.mkdir(parents=True, exist_ok=True)
        return WorkLocation("scratch", str(scratch), None, dispatch.mode), []
    for repository in task.repositories:
        common_dir(Path(repository))  # says so if it was moved
    if not task.has_worktree:
        location = WorkLocation("repository", task.repositories[0], None, dispatch.mode)
        return location, [Checkout(repository) for repository in task.repositories]
    async with _choosing.setdefault(task.id, asyncio.Lock()):
        worktrees = [await _recorded(viva, repository, dispatch) for repository in task.repositories]
    checkouts = []
    for each in worktrees:
        if each.set_up and not Path(each.path).exists():  # deleted by hand, with all that setup made
            await viva.store.persist(partial(viva.store[Worktree].update, each, set_up=False))
        await add_worktree(*each.place, each.base)
        tip = await head(Path(each.repository), each.branch)
        checkouts.append(Checkout(each.repository, each.path, each.branch, each.base, tip))
    if dispatch.mode == "write":
        for each in worktrees:
            await set_up(viva, each, checkouts, dispatch)
    return WorkLocation("worktree", worktrees[0].path, worktrees[0].branch, dispatch.mode), checkouts


async def _recorded(viva: Viva, repository: str, dispatch: Dispatch) -> Worktree:
    """The base is chosen once, and is on record before anything is made on disk."""
    options = dispatch.options
    siblings = [each for each in worktrees_of(viva, dispatch.task_id) if each.repository == repository]
    if own := next((each for each in siblings if each.variant == options.variant), None):
        return own
    # Variants are compared, so they start from the very same commit.
    like = next((each for each in siblings if (each.asked_base, each.after) == (options.base, options.after)), None)
    base = Base(like.base_ref, like.base, like.note) if like else await _base(viva, repository, dispatch)
    _, path, branch = place_of(viva, repository, dispatch.task_id, options.variant)
    worktree = Worktree(
        id=viva.store[Worktree].new_id(),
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
        created_at=stamp(),
    )

    def record() -> Worktree:
        facts = ("id", "repository", "path", "branch", "base", "base_ref", "note")
        viva.journal.append("worktree.added", dispatch, **{name: getattr(worktree, name) for name in facts})
        return viva.store[Worktree].insert(worktree)

    return await viva.store.persist(record)


async def _base(viva: Viva, repository: str, dispatch: Dispatch) -> Base:
    earlier = [
        each
        for task_id in dispatch.options.after
        for each in choose(latest_worktrees(viva, task_id), task_id)
        if each.repository == repository
    ]
    # A worktree that was cleaned away added nothing to what its own base branch has by now.
    results = {f"task {each.task_id}": await _result(each) for each in earlier if not each.removed_at or each.recovery}
    if results and len(results) == len(earlier) and not dispatch.options.base:
        ref = earlier[0].base_ref
    else:
        requested = dispatch.options.base or next((each.asked_base for each in earlier if each.removed_at), None)
        base = await choose_base(Path(repository), requested, seconds_of(dispatch.queued_at))
        if not results:
            return base
        ref, results = base.ref, results | {base.ref: base.commit}
    return Base(ref, await combine(Path(repository), results), f"started from {' and '.join(results)}")


async def _result(worktree: Worktree) -> str:
    repository, path, branch = worktree.place
    if worktree.recovery:
        raise VivaError(
            "CONFLICT",
            f"the result of task {worktree.task_id} was discarded",
            f"Leave --after out, or start from it all the same with --base {worktree.recovery}.",
        )
    return await snapshot(repository, path, branch) if is_present(repository, path) else await head(repository, branch)
