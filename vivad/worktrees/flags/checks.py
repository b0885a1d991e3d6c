"""A failed check that was answered by changing the tests, or the check itself, and nothing else."""

from itertools import pairwise
from pathlib import Path

from vivad.git.git import commits_among, git
from vivad.model.candidate import Flag
from vivad.model.language import english
from vivad.model.places import Worktree
from vivad.store.repositories import repository_at
from vivad.store.store import Store
from vivad.worktrees.flags.changes import Blobs, Change, between, blobs_of
from vivad.worktrees.flags.manifests import changes_dependencies, is_mixed
from vivad.worktrees.flags.paths import TestPaths, belongs_to_check, is_prose
from vivad.worktrees.queries import checks_of_runs

_LAST_CHECKS = 20


async def weakened_flags(
    store: Store, worktree: Worktree, commit: str, tests: TestPaths, bases: list[str]
) -> list[Flag]:
    """Each failure is compared with what came next, so later work does not clear the flag. Undoing the change does."""
    repository = Path(worktree.repository)
    checks = checks_of_runs(store, worktree, _LAST_CHECKS)
    steps = [(check.commit or "", check.command if check.result != "passed" else None) for check in checks]
    if (proof := worktree.proof) and proof.outcome == "fails":
        settings = repository_at(store, worktree.repository)
        steps.append((proof.commit, checks[-1].command if checks else (settings and settings.check) or ""))
    failures = [
        (failed, following, command)
        for (failed, command), (following, again) in pairwise([*steps, (commit, None)])
        if command is not None and again is None and failed != following
    ]
    here = await commits_among(repository, {id for each in failures for id in each[:2]}) if failures else set()
    flags = {}
    for failed, following, command in failures:
        if {failed, following} <= here:
            changes = [each for each in await between(repository, failed, following) if not is_prose(each.path)]
            if await _only_the_check(repository, changes, command, tests):
                standing = {each.path for each in await between(repository, failed, commit)}
                merged = await _from_base(repository, failed, following, bases)
                standing -= {each.path for each in changes if (each.path, each.new) in merged}
                detail = english("after the check failed, only tests or the check's own files changed")
                for path in (each.path for each in changes if each.path in standing):
                    flags[path] = Flag("check_weakened", detail, path, following)
    return list(flags.values())


async def _from_base(repository: Path, failed: str, following: str, bases: list[str]) -> set[tuple[str, str | None]]:
    """What came with a merge of the base, which may have mended its own tests."""
    forks = [(await git(repository, "merge-base", each, *bases, ok=None)).text for each in (failed, following)]
    return {(each.path, each.new) for each in await between(repository, *forks)} if all(forks) else set()


async def _only_the_check(repository: Path, changes: list[Change], command: str, tests: TestPaths) -> bool:
    if not all(each.old_path in tests or belongs_to_check(each.old_path, command) for each in changes):
        return False
    mixed = [each for each in changes if is_mixed(each.path)]  # To add a missing dependency is a real fix.
    contents = await Blobs(repository).read(blobs_of(mixed), bytes)
    return not any(changes_dependencies(each, contents) for each in mixed)
