"""The report's facts from git: what each piece of work changed, and whether it still is what was checked."""

import asyncio
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from vivad.delivery.targets import has_landed
from vivad.git.config import read_config
from vivad.git.git import git
from vivad.git.own_objects import own_objects
from vivad.model.candidate import Candidate
from vivad.model.errors import VivaError
from vivad.model.places import Repository, Seen, Worktree
from vivad.model.redaction import redact
from vivad.model.report import Change
from vivad.model.work import Output
from vivad.report.night import Work
from vivad.report.patches import Merges
from vivad.store.store import Store
from vivad.system.remembered import remembered
from vivad.worktrees.sightings import Sighting, see

AT_ONCE = 3
PATCH_LIMIT = 200_000
PATCHES_LIMIT = 4_000_000


class Looked(NamedTuple):
    given: object  # the records and bases that it rests on
    changes: list[Change]
    sightings: dict[str, Sighting]
    results: dict[str, str]
    no_remote: bool
    stale: bool


class Branches:
    """What was found `earlier` stands for work whose records and bases are the same, whatever its files hold now."""

    def __init__(
        self, store: Store, merges: Merges, secrets: list[str], patches: bool, earlier: dict[str, Looked]
    ) -> None:
        self.looked: dict[str, Looked] = {}
        self._earlier, self._repositories = earlier, store[Repository].all()
        self._store, self._merges, self._secrets = store, merges, secrets
        self._room = PATCHES_LIMIT if patches else 0
        self._slots = asyncio.Semaphore(AT_ONCE)

    async def look_at(self, work: Work) -> None:
        if not work.to_merge and (work.section == "working" or work.older):
            return
        entry = work.entry
        async with self._slots:
            bases = [await self._merges.base_of(each) for each in work.worktrees]
            if (known := self._earlier.get(entry.id)) and known.given == self._given(work, bases):
                _, entry.changes, sightings, work.results, work.no_remote, entry.stale = known
                seen = (each for each in work.worktrees if each.id in sightings)
                work.sightings = {each.id: sightings[each.id]._replace(worktree=each) for each in seen}
            else:
                entry.changes = [await self._change(work, worktree) for worktree in work.worktrees]
        found = entry.changes, dict(work.sightings), work.results, work.no_remote, entry.stale
        self.looked[entry.id] = Looked(self._given(work, bases), *found)

    def _given(self, work: Work, bases: object) -> object:
        """After a look, as the records are about to be. Proofs and clashes change with other tasks, and are no part."""
        own = [replace(each, proof=None, seen=each.seen and replace(each.seen, clash=None)) for each in work.as_seen]
        return own, bases, self._repositories, work.task.outputs, work.witnessed, work.to_merge, work.older

    async def _change(self, work: Work, worktree: Worktree) -> Change:
        output = worktree.among(work.task.outputs)
        change = Change(worktree.repository, worktree.branch, note=output.note if output else None)
        change.commits = [redact(commit.subject, self._secrets) for commit in output.commits] if output else []
        if worktree.removed_at:
            change.state = "removed" if output and output.changed else "unchanged"
            return change
        sighting = await see(self._store, work.task, worktree)
        seen, change.state = sighting.seen, sighting.seen.state
        try:
            if sighting.candidate and not seen.problem:
                await self._ask_git(work, worktree, sighting.candidate, change)
        except (VivaError, OSError) as error:  # One repository that was moved must not cost the whole report.
            seen = Seen("unknown", str(error))
        change.state, change.note = seen.state, seen.problem or change.note
        work.sightings[worktree.id] = sighting._replace(seen=seen)
        return change

    async def _ask_git(self, work: Work, worktree: Worktree, candidate: Candidate, change: Change) -> None:
        if change.state == "unchanged" or (work.older and change.state == "merged"):
            return
        room = min(PATCH_LIMIT, max(self._room, 0))
        found = await self._merges.brought(worktree, candidate.commit, candidate.targets, room)
        if work.to_merge and change.state != "merged":
            await self._weigh(work, worktree, candidate, change)
        self._room -= len(found.patch)
        stat, change.commit = found.stat, candidate.commit
        change.files_changed, change.insertions, change.deletions = stat.files_changed, stat.insertions, stat.deletions
        if room:
            change.patch = await asyncio.to_thread(redact, found.patch, self._secrets)
            change.patch_truncated = found.truncated

    async def _weigh(self, work: Work, worktree: Worktree, candidate: Candidate, change: Change) -> None:
        repository = Path(worktree.repository)
        if change.state == "uncommitted":
            head, (into, _) = candidate.head, await self._merges.base_of(worktree)
            with own_objects(repository):
                change.only_uncommitted = head == worktree.base or await has_landed(
                    repository, worktree.base, head, into
                )
        work.results[worktree.repository] = candidate.commit
        work.no_remote |= not (await read_config(repository)).remotes
        if witnessed := worktree.among(work.witnessed):
            work.entry.stale |= await _is_stale(witnessed, candidate)


async def _is_stale(witnessed: Output, candidate: Candidate) -> bool:
    """Whether its files differ from those that a run and its check saw. Committing them changes nothing."""
    if witnessed.commit is None and witnessed.uncommitted_total:  # 0.1.0 kept no record of those files
        return witnessed.head != candidate.head
    then, residue = witnessed.commit or witnessed.head, candidate.residue
    seen = [then, residue.after] if residue and residue.before == then else [then]
    return not any([await _same_files(Path(witnessed.repository), each, candidate.commit) for each in seen])


@remembered(1000)
async def _same_files(repository: Path, one: str, other: str) -> bool:
    with own_objects(repository):
        return one == other or not (await git(repository, "diff-tree", "-r", "--quiet", one, other, ok=None)).code
