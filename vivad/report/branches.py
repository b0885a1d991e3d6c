"""The report's facts from git: what each piece of work changed, and whether it still is what was checked."""

import asyncio
import os
from pathlib import Path

from vivad.delivery.targets import has_landed, meant_for
from vivad.git.config import read_config
from vivad.git.diffs import diff, diff_between
from vivad.git.evidence import head
from vivad.git.git import git
from vivad.git.inspection import head_elsewhere
from vivad.git.layout import admin_dir
from vivad.git.removal import is_present
from vivad.git.snapshots import snapshot
from vivad.model.errors import VivaError
from vivad.model.places import Seen, Worktree
from vivad.model.redaction import redact
from vivad.model.report import Change
from vivad.report.night import Work
from vivad.worktrees.results import see

AT_ONCE = 3
PATCH_LIMIT = 200_000
PATCHES_LIMIT = 4_000_000


class Branches:
    def __init__(self, secrets: list[str], patches: bool) -> None:
        self._secrets = secrets
        self._room = PATCHES_LIMIT if patches else 0
        self._slots = asyncio.Semaphore(AT_ONCE)

    async def look_at(self, work: Work) -> None:
        if work.section == "ready" or not (work.section == "working" or work.older):
            async with self._slots:
                work.entry.changes = [await self._change(work, worktree) for worktree in work.worktrees]

    async def _change(self, work: Work, worktree: Worktree) -> Change:
        output = worktree.among(work.task.outputs)
        change = Change(worktree.repository, worktree.branch, note=output.note if output else None)
        change.commits = [redact(commit.subject, self._secrets) for commit in output.commits] if output else []
        if worktree.removed_at:
            change.state = "removed" if output and output.changed else "unchanged"
            work.seen.append((worktree, None))
            return change
        seen = await see(work.task, worktree)
        change.state = seen.state
        try:
            if not seen.problem:
                await self._ask_git(work, worktree, change)
        except (VivaError, OSError) as error:  # One repository that was moved must not cost the whole report.
            seen = Seen("unknown", str(error))
        change.state, change.note = seen.state, seen.problem or change.note
        work.seen.append((worktree, seen))
        return change

    async def _ask_git(self, work: Work, worktree: Worktree, change: Change) -> None:
        repository, path, branch = worktree.place
        if change.state == "unchanged" or (work.older and change.state == "merged"):
            return
        room = min(PATCH_LIMIT, max(self._room, 0))
        to_merge = work.section == "ready" and not work.entry.closed and change.state != "merged"
        beyond_branch = is_present(repository, path) and (
            change.state != "unmerged" or await head_elsewhere(repository, admin_dir(repository, path), branch)
        )
        if beyond_branch and not to_merge:
            found = await diff(*worktree.place, worktree.base, room, worktree.base_ref)
        else:
            result = await (snapshot(*worktree.place) if beyond_branch else head(repository, branch))
            found = await diff_between(repository, worktree.base, result, result, room, worktree.base_ref)
            if to_merge:
                await _weigh(work, worktree, change, result)
        self._room -= len(found.patch)
        stat = found.stat
        change.files_changed, change.insertions, change.deletions = stat.files_changed, stat.insertions, stat.deletions
        if room:
            change.patch = await asyncio.to_thread(redact, found.patch, self._secrets)
            change.patch_truncated = found.truncated


async def _weigh(work: Work, worktree: Worktree, change: Change, result: str) -> None:
    """`result` is what a delivery would bring, uncommitted files included."""
    repository = Path(worktree.repository)
    if change.state == "uncommitted":
        tip, into = await head(repository, worktree.branch), await meant_for(repository, worktree.base_ref)
        change.only_uncommitted = tip == worktree.base or await has_landed(repository, worktree.base, tip, into)
    work.results[worktree.repository] = result
    work.no_remote |= not (await read_config(repository)).remotes
    if seen := worktree.among(work.witnessed):
        # Committing a file, or what the check itself wrote, changes nothing that the check saw.
        now, then = await _differing(repository, seen.head, result), set(seen.uncommitted)
        work.entry.stale |= await asyncio.to_thread(_touched, worktree.path, now, then, work.witnessed_at)


async def _differing(repository: Path, old: str, new: str) -> set[str]:
    if old == new:
        return set()
    listing = await git(repository, "diff-tree", "-r", "--name-only", "-z", old, new)
    return set(os.fsdecode(listing.stdout).split("\0")) - {""}


def _touched(folder: str, now: set[str], then: set[str], since: float) -> bool:
    """Whether a file was written or deleted since. Both sets name those that differ from the same commit."""
    for name in now | then:
        try:
            if os.lstat(os.path.join(folder, name)).st_mtime > since:
                return True
        except OSError:
            if (name in now) != (name in then):
                return True
    return False
