"""Measures a candidate's flags, and again only when something that they depend on has moved."""

import hashlib
from collections import Counter
from pathlib import Path

from msgspec.structs import replace

from vivad.git.bases import commits_at, merge_targets
from vivad.git.inspection import inspect
from vivad.git.own_objects import own_objects
from vivad.model.branches import is_tasks_branch
from vivad.model.candidate import Candidate, Flag
from vivad.model.errors import VivaError, is_shortage
from vivad.model.language import english
from vivad.model.places import Worktree
from vivad.model.redaction import redact
from vivad.model.work import Task
from vivad.store.repositories import repository_at
from vivad.store.store import Store
from vivad.worktrees.flags.carried import abandoned_flags, carried_by, owners_history
from vivad.worktrees.flags.checks import weakened_flags
from vivad.worktrees.flags.content import content_flags, nested_repository
from vivad.worktrees.flags.foreign import foreign_flags
from vivad.worktrees.flags.paths import TestPaths
from vivad.worktrees.queries import latest_worktrees, write_runs

MOST_OF_A_KIND = 20


async def with_flags(store: Store, worktree: Worktree, candidate: Candidate, after_run: bool) -> Candidate:
    """What cannot be measured is held, and is tried again unless it was too large."""
    repository, commit = Path(worktree.repository), candidate.commit
    settings = repository_at(store, worktree.repository)
    named = settings.test_path if settings else []
    earlier = _built_on(store, worktree)
    starts = [each.base for each in (worktree, *earlier) if not each.after] or [worktree.base]
    checks = [settings.check if settings else None]
    carries, terms, bases = candidate.carries, "", []
    flags = [flag for flag in candidate.flags if flag.kind != "foreign_commits"]
    try:
        with own_objects(repository):
            bases = await _bases(worktree, starts)
            if not candidate.measured_with or (carries and candidate.measured_on != bases):
                carries = await carried_by(store, worktree, commit, await merge_targets(repository, worktree.base_ref))
            others = [store[Worktree].get(id) for id in carries]
            approved = sorted({each.approved for each in (*earlier, *others) if each.approved})
            standing = [(each.given_up, each.candidate and each.candidate.commit) for each in others]
            terms = hashlib.sha256(repr((named, checks, approved, standing)).encode()).hexdigest()[:12]
            if candidate.measured_with != terms:
                flags, tests = [], TestPaths(named)
                known = [*await _known(worktree, earlier, starts, bases), *approved]
                if (origin := store[Task].get(worktree.task_id).origin) and origin.pull:  # nobody here vouches for it
                    known = [each for each in known if each != worktree.base] or known
                own = [run.spec.own_check for run in write_runs(store, worktree.task_id, worktree.variant, 1)]
                flags += await content_flags(repository, commit, known, tests, [it for it in checks + own if it])
                flags += await weakened_flags(store, worktree, commit, tests, bases)
            if (candidate.measured_with, candidate.measured_on) != (terms, bases):
                link = store[Task].get(worktree.task_id).github
                flags += await foreign_flags(worktree, commit, starts, bases, link.branch if link else None)
                flags += await abandoned_flags(store, carries)
            else:
                flags = candidate.flags
        loose = [flag for flag in flags if flag.kind == "nested_repository" and flag.commit is None]
        if after_run or loose or candidate.measured_with != terms:
            flags = [flag for flag in flags if flag not in loose] + await _uncommitted_repositories(worktree)
    except (VivaError, OSError) as error:
        if is_shortage(error):
            raise
        flags = [*flags, Flag("unscanned", english(f"not looked through, since {error}"))]
        terms = terms if isinstance(error, VivaError) and error.code == "TOO_LARGE" else ""
    return replace(candidate, flags=_listed(flags), measured_with=terms, measured_on=bases, carries=carries)


async def _known(worktree: Worktree, earlier: list[Worktree], starts: list[str], bases: list[str]) -> list[str]:
    """The commits whose history needs no looking through."""
    known = [each for each in bases if each not in starts]
    asked = any(each.asked_base or (each.link and each.link.inherited) for each in (worktree, *earlier))
    for start in starts:
        known += await owners_history(Path(worktree.repository), start) if asked else [start]
    return known


def _built_on(store: Store, worktree: Worktree) -> list[Worktree]:
    """The tasks that it came after. A merge brings their commits too, so those count unless they were approved."""
    found: dict[str, Worktree] = {}
    waiting = list(worktree.after)
    while waiting:
        for each in latest_worktrees(store, waiting.pop()):
            if each.repository == worktree.repository and each.id not in found:
                found[each.id] = each
                waiting += each.after
    return list(found.values())


async def _bases(worktree: Worktree, starts: list[str]) -> list[str]:
    """A base that is no branch of the owner's is a commit that they chose, with all its history."""
    repository, name = Path(worktree.repository), worktree.base_ref
    targets = await merge_targets(repository, name)
    branch = not is_tasks_branch(name) and await commits_at(repository, f"refs/heads/{name}", f"refs/remotes/{name}")
    inherited = worktree.link and worktree.link.inherited
    return targets if branch and targets and not inherited else [*targets, *starts]


async def _uncommitted_repositories(worktree: Worktree) -> list[Flag]:
    async with inspect(*worktree.place) as view:
        return [
            nested_repository(path[:-1].decode(errors="replace")) for path in await view.changes() if path[-1:] == b"/"
        ]


def _listed(flags: list[Flag]) -> list[Flag]:
    """Those that hold come first. Names and subjects are an agent's text, and could hold a key."""
    counts: Counter[str] = Counter()
    totals = Counter(flag.kind for flag in dict.fromkeys(flags))
    listed = []
    for flag in sorted(dict.fromkeys(flags), key=lambda each: (not each.holds, each.kind)):
        counts[flag.kind] += 1
        if counts[flag.kind] <= MOST_OF_A_KIND:
            more = totals[flag.kind] - MOST_OF_A_KIND if counts[flag.kind] == MOST_OF_A_KIND else 0
            detail = english(f"{flag.detail}; and {more:,} more of this kind") if more else flag.detail
            listed.append(replace(flag, detail=redact(detail), file=flag.file and redact(flag.file)))
    return listed
