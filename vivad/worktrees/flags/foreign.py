"""Commits that a merge would bring, and that are not the task's."""

from collections.abc import Sequence
from pathlib import Path

from vivad.git.git import git
from vivad.model.candidate import Flag
from vivad.model.language import english
from vivad.model.places import Worktree
from vivad.model.record import seconds_of

_FORMER_TIPS = 50


async def foreign_flags(
    worktree: Worktree, commit: str, starts: Sequence[str], bases: Sequence[str], pushed_as: str | None
) -> list[Flag]:
    """`starts` is where the work began, and `bases` is what it is to be merged into, as that stands now."""
    repository = Path(worktree.repository)
    listing = await git(repository, "rev-list", "--timestamp", commit, "--not", *bases, "--")
    brought = {id: int(time) for time, id in map(str.split, listing.text.splitlines())}
    began = seconds_of(worktree.created_at)
    if not brought:
        return []
    former = await _former_tips(repository, worktree.base_ref)
    former = [tip for tip in former if tip not in bases]
    if former and commit not in await _walk(repository, former, bases):  # else the owner took back its own merge
        starts = [*starts, *former]
    reason = english(f"no longer on {worktree.base_ref}")
    foreign = await _walk(repository, [each for each in starts if each not in bases], bases) & brought.keys()
    if not foreign and (older := {id for id, time in brought.items() if time <= began}):
        reason = english("from another branch")
        foreign = (
            await _walk(repository, await _other_tips(worktree, commit, pushed_as), [*bases, worktree.base]) & older
        )
    for base in bases:  # The owner has rebased or reworded those, and not taken them back.
        if foreign:
            same = await git(repository, "rev-list", "--right-only", "--cherry-mark", f"{base}...{commit}", "--")
            foreign -= {line[1:] for line in same.text.split() if line.startswith("=")}
    return await _flags(repository, [id for id in brought if id in foreign], reason)


async def _flags(repository: Path, commits: list[str], reason: str) -> list[Flag]:
    if not commits:
        return []
    shown = ("log", "--no-walk=unsorted", "--no-merges", "-z", "--name-only", "--format=%x00%x01%H %s", "--stdin")
    log = await git(repository, *shown, stdin="\n".join(commits).encode())
    flags = []
    for entry in log.text.split("\0\1")[1:]:
        heading, *files = entry.split("\0")
        id, _, subject = heading.partition(" ")
        file = next(filter(None, (name.strip("\n") for name in files)), None)
        flags.append(Flag("foreign_commits", english(f'a commit that is {reason}: "{subject[:80]}"'), file, id))
    return flags


async def _walk(repository: Path, tips: Sequence[str], known: Sequence[str]) -> set[str]:
    if not tips:
        return set()
    revisions = "\n".join([*tips, *(f"^{each}" for each in known)])
    return set((await git(repository, "rev-list", "--stdin", stdin=revisions.encode())).text.split())


async def _former_tips(repository: Path, base_ref: str) -> list[str]:
    """A task that caught up with its base may have taken a commit that was reset away later."""
    log = await git(repository, "rev-list", "-g", f"-{_FORMER_TIPS}", "--end-of-options", base_ref, "--", ok=None)
    return list(dict.fromkeys(log.text.split()))


async def _other_tips(worktree: Worktree, commit: str, pushed_as: str | None) -> list[str]:
    """Not a branch that the owner has put on the work itself, nor one that it works for or was delivered as."""
    refs = ("for-each-ref", "--format=%(objectname) %(refname)", f"--no-contains={commit}")
    listing = await git(Path(worktree.repository), *refs, "refs/heads", "refs/remotes")
    tips = (line.split(" ", 1) for line in listing.text.splitlines() if "/viva/" not in line)
    linked = worktree.link.branch if worktree.link else None
    return [
        tip
        for tip, ref in tips
        if not (ref.startswith("refs/remotes/") and ref.split("/", 3)[-1] in (pushed_as, linked))
        and ref.removeprefix("refs/heads/") != linked
    ]
