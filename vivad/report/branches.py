"""The report's facts from git: what each piece of work changed, and what will conflict."""

import asyncio
from collections import defaultdict
from pathlib import Path

from vivad.model.errors import VivaError
from vivad.model.places import Worktree
from vivad.model.redaction import redact
from vivad.model.report import Change, Clash, Entry, Forecast
from vivad.model.report_words import clash_words
from vivad.report.night import Work
from vivad.repos.diffs import diff
from vivad.repos.evidence import head
from vivad.repos.forecast import forecast
from vivad.repos.git import is_ancestor, resolve
from vivad.repos.removal import is_present, state_of
from vivad.repos.snapshots import snapshot

AT_ONCE = 3
PATCH_LIMIT = 200_000
PATCHES_LIMIT = 4_000_000
_TO_MERGE = ("unmerged", "uncommitted", "unknown")


class Branches:
    def __init__(self, secrets: list[str], patches: bool) -> None:
        self._secrets = secrets
        self._room = PATCHES_LIMIT if patches else 0
        self._slots = asyncio.Semaphore(AT_ONCE)
        self._results: dict[tuple[str, str], str] = {}  # the commit to merge, by entry and repository

    async def look_at(self, work: Work) -> None:
        """Fill in its changes, and move it out of `ready` if there is nothing to merge."""
        entry = work.entry
        if work.section == "ready" or not (work.section == "working" or work.older):
            async with self._slots:
                entry.changes = [await self._change(work, worktree) for worktree in work.worktrees]
        if work.section == "ready":
            if entry.closed or not any(change.state in _TO_MERGE for change in entry.changes):
                work.section = "done"
            else:
                entry.next = f"vivactl diff {entry.task_id}" + (f" --variant {entry.variant}" if entry.variant else "")

    async def forecasts(self, ready: list[Work]) -> list[Forecast]:
        groups: dict[tuple[str, str], list[Entry]] = defaultdict(list)
        for work in ready:
            for worktree in work.worktrees:
                if (work.entry.id, worktree.repository) in self._results:
                    # One branch goes by two names, depending on whether it or its fetched copy was ahead.
                    groups[worktree.repository, worktree.base_ref.removeprefix("origin/")].append(work.entry)
        return [await self._forecast(repository, base, entries) for (repository, base), entries in groups.items()]

    async def _change(self, work: Work, worktree: Worktree) -> Change:
        evidence = next((output for output in work.outputs if output.get("worktree") == worktree.path), {})
        change = Change(worktree.repository, worktree.branch, note=evidence.get("note"))
        change.commits = [redact(commit["subject"], self._secrets) for commit in evidence.get("commits", [])]
        if worktree.removed_at:
            change.state = "removed" if evidence.get("changed") else "unchanged"
            return change
        try:
            await self._ask_git(work, worktree, change)
        except (VivaError, OSError) as error:  # One repository that was moved must not cost the whole report.
            change.note = f"git could not read it: {error}"
        return change

    async def _ask_git(self, work: Work, worktree: Worktree, change: Change) -> None:
        change.state = await state_of(*worktree.place, worktree.base_ref, worktree.base)
        if change.state == "unchanged" or (work.older and change.state == "merged"):
            return
        found = await diff(*worktree.place, worktree.base, min(PATCH_LIMIT, max(self._room, 0)))
        self._room -= len(found.patch)
        stat = found.stat
        change.files_changed, change.insertions, change.deletions = stat.files_changed, stat.insertions, stat.deletions
        change.patch = await asyncio.to_thread(redact, found.patch, self._secrets)
        change.patch_truncated = found.truncated
        if work.section == "ready" and change.state in _TO_MERGE:
            repository, path, branch = worktree.place
            result = snapshot(repository, path, branch) if is_present(repository, path) else head(repository, branch)
            self._results[work.entry.id, worktree.repository] = await result

    async def _forecast(self, repository: str, base: str, entries: list[Entry]) -> Forecast:
        path, tasks = Path(repository), {entry.id: entry.task_id for entry in entries}
        commits = {id: self._results[id, repository] for id in tasks}
        try:
            target = await _tip(path, base)
            found = tried = await forecast(path, target, commits)
            # Variants are there to choose from, so only one of each task belongs in the order.
            chosen = {tasks[id]: id for id in reversed(found.order)}
            others = [id for id in tasks if chosen.get(tasks[id], id) != id]
            if set(others) & set(found.order):
                tried = await forecast(path, target, {id: commit for id, commit in commits.items() if id not in others})
        except VivaError as error:
            return Forecast(repository, base, note=f"No forecast: {error.message}")
        clashes = [Clash(c.name, c.other, c.files) for c in found.clashes if tasks[c.name] != tasks.get(c.other or "")]
        for entry in entries:
            entry.conflicts += [clash_words(c, base, entry.id) for c in clashes if entry.id in (c.id, c.other)]
        note = None if found.complete else "So many branches touch the same files that some conflicts are not named."
        held = [id for id in tried.held if id not in others]
        return Forecast(repository, base, tried.order, held, others, clashes, note)


async def _tip(repository: Path, base: str) -> str:
    """The commit that the work would be merged into: the fetched branch if that is ahead, and else the local one."""
    local, fetched = await resolve(repository, base), await resolve(repository, f"refs/remotes/origin/{base}")
    if fetched and (not local or await is_ancestor(repository, local, fetched)):
        return fetched
    return local or await head(repository, base)
