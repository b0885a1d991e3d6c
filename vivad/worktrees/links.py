"""Keeps a task's worktree in step with the branch that it works for, and with the owner's worktree if that is adopted.

A sandbox opens whole folders of refs, so a run that could commit on `feat/pay` could move all of `feat/`. It works on
Viva's own branch instead. What the owner has done is taken in before a run, and what the run did is handed back after.
"""

import asyncio
from collections.abc import Awaitable, Callable
from functools import partial
from pathlib import Path
from weakref import WeakValueDictionary

from msgspec.structs import replace

from vivad.git.bases import fetch_pull
from vivad.git.carrying import State, carry, keep_replaced, state_in
from vivad.git.git import git, is_ancestor
from vivad.git.inspection import branch_tip, inspect, inspect_owners
from vivad.git.layout import admin_dir
from vivad.git.named_branches import is_twin, move_branch, switched_to
from vivad.git.own_objects import copy_to_repository
from vivad.git.owners_checkouts import OwnersCheckout, checkout_with, owners_checkouts
from vivad.git.returning import point_head
from vivad.model.errors import VivaError, is_shortage
from vivad.model.language import english
from vivad.model.notice import NextStep
from vivad.model.origin import Link, Origin
from vivad.model.places import Worktree
from vivad.model.work import Task
from vivad.store.store import Store
from vivad.worktrees.candidates import read_worktree

_turns: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()
_Step = Callable[[Worktree, Link, Origin], Awaitable[Link]]


async def follow_rename(store: Store, worktree: Worktree) -> None:
    """The owner's name for the task's branch becomes the branch that it works for."""
    repository, path, branch = worktree.place
    if not (name := await switched_to(repository, path, branch, worktree.base_ref)):
        return
    if tip := await branch_tip(repository, name):
        if not _origin(store, worktree).adopted:
            link = Link(name, tip, tip, inherited=bool(worktree.link and worktree.link.inherited))
            await store.persist(partial(store[Worktree].update, worktree, link=link))
        await git(repository, "update-ref", "--no-deref", "-m", "viva: follow", f"refs/heads/{branch}", tip)
        point_head(admin_dir(repository, path), f"ref: refs/heads/{branch}")


async def take_in(store: Store, worktree: Worktree) -> None:
    """While nothing writes in the worktree."""
    await _attempt(store, worktree, _take_in)


async def hand_back(store: Store, worktree: Worktree) -> None:
    if not _origin(store, worktree).pull:  # Only `deliver` changes a pull request.
        await _attempt(store, worktree, _hand_back)


def adopted_checkout(repository: Path, origin: Origin) -> OwnersCheckout:
    path = Path(origin.checkout or repository)
    found = next((each for each in owners_checkouts(repository) if each.path == path), None)
    if found is None or found.branch != origin.branch:
        raise VivaError("CONFLICT", f"{path} is gone, or no longer on {origin.branch}", "Put it back on that branch.")
    return found


def _origin(store: Store, worktree: Worktree) -> Origin:
    task = store[Task].get(worktree.task_id)
    return task.origin if task.origin and task.repositories[0] == worktree.repository else Origin()


async def _attempt(store: Store, worktree: Worktree, step: _Step) -> None:
    if worktree.link is None:
        return
    async with _turns.setdefault(worktree.id, asyncio.Lock()):
        link, hint = store[Worktree].get(worktree.id).link or worktree.link, ""
        try:
            link = await step(worktree, link, _origin(store, worktree))
        except (VivaError, OSError) as error:
            if is_shortage(error):
                raise
            link = replace(link, problem=error.message if isinstance(error, VivaError) else str(error))
            hint = error.hint if isinstance(error, VivaError) else english("Put that right.")
        await store.persist(partial(_record, store, worktree, link, hint))


def _record(store: Store, worktree: Worktree, link: Link, hint: str) -> None:
    store[Worktree].update(worktree, link=link)
    subject, task = f"branch-{worktree.id}", store[Task].get(worktree.task_id)
    if link.problem is None:
        store.notices.clear(subject)
    elif hint:
        text = english(f"The work of {task.id} is kept on {worktree.branch}, apart from {link.branch}: {link.problem}")
        store.notices.post(subject, "delivery", text, NextStep("continue", task.id, f"{hint} {english('Then')}"), task)


async def _theirs(repository: Path, link: Link, origin: Origin) -> State | None:
    if origin.pull:
        tip: str | None = await fetch_pull(repository, origin.pull)
    elif (tip := await branch_tip(repository, link.branch)) and origin.adopted:
        async with inspect_owners(repository, *adopted_checkout(repository, origin), tip) as view:
            return await state_in(view)
    return State(tip, tip) if tip else None


async def _take_in(worktree: Worktree, link: Link, origin: Origin) -> Link:
    repository, path, branch = worktree.place
    theirs = await _theirs(repository, link, origin)
    if theirs is None or theirs == (link.head, link.files):
        return replace(link, problem=None)
    async with inspect(repository, path, branch) as view:
        if view.head != await branch_tip(repository, branch):
            raise VivaError("CONFLICT", f"{path} is not on {branch}", "Switch back to that branch there.")
        if view.head != link.head and not await is_ancestor(repository, view.head, theirs.head):
            if await is_ancestor(repository, theirs.head, view.head):  # the task's work is still to be handed back
                return link
            if origin.pull and await is_twin(repository, theirs.head, link.head, view.head):
                return replace(link, problem=None)
            raise _diverged(link, theirs.head)
        # Once the owner has merged the task's commits, those are no longer changes to carry.
        await carry(view, await _agreed(repository, link) if view.head == link.head else view.head, theirs)
    await git(repository, "update-ref", "--no-deref", "-m", "viva: follow", f"refs/heads/{branch}", theirs.head)
    return Link(link.branch, *theirs, link.inherited)


async def _hand_back(worktree: Worktree, link: Link, origin: Origin) -> Link:
    repository, now = Path(worktree.repository), await read_worktree(worktree)
    ours, tip = State(now.head, now.commit if origin.adopted else now.head), await branch_tip(repository, link.branch)
    if tip and not await is_ancestor(repository, tip, ours.head):
        if ours == (link.head, link.files):  # there is nothing to hand back
            return link
        raise _diverged(link, tip)
    if tip and tip != link.head and await is_ancestor(repository, tip, link.head):
        hint = f"To have those commits after all, merge {worktree.branch}."
        raise VivaError("CONFLICT", f"{link.branch} was set back while the task had its later commits", hint)
    agreed = await _agreed(repository, link)
    if origin.adopted:
        await copy_to_repository(repository, ours.files)
        await keep_replaced(repository, worktree.branch, State(link.head, agreed), ours)
        async with inspect_owners(repository, *adopted_checkout(repository, origin), tip or link.head) as view:
            await carry(view, agreed if tip == link.head else view.head, ours)
    elif tip != ours.head and (checkout := checkout_with(repository, link.branch)):
        hint = f"Run `git merge --ff-only {worktree.branch}` there."
        raise VivaError("CONFLICT", f"{link.branch} is checked out in {checkout}", hint)
    if tip != ours.head:
        await move_branch(repository, link.branch, tip, ours.head)
    return Link(link.branch, *ours, link.inherited)


async def _agreed(repository: Path, link: Link) -> str:
    """No ref keeps the uncommitted files, so `git gc` may have taken them."""
    return link.head if (await git(repository, "cat-file", "-e", link.files, ok=None)).code else link.files


def _diverged(link: Link, tip: str) -> VivaError:
    message = f"{link.branch} has commits that the task's branch lacks, up to {tip[:12]}"
    return VivaError("CONFLICT", message, "Ask the member to merge them.")
