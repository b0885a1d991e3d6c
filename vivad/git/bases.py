"""Which commit a task starts from.

Tasks that were asked for together share one fetch. If it fails or takes too long, the base is the branch as last
fetched, or yours if that is ahead. If the remote has renamed its default branch, Viva takes the new one; `git remote
set-head origin --auto` tells your clone. A note on the task says what was chosen.

A fetch does not move your local `main`, so the brief tells the member to use `origin/main` when that is ahead.
"""

import asyncio
import re
import time
from itertools import permutations
from pathlib import Path

import msgspec

from vivad.git.config import Config, read_config
from vivad.git.git import git, is_ancestor, resolve
from vivad.git.layout import branch_at, common_dir, git_dir, loose_ref, read_line
from vivad.model.branches import is_tasks_branch
from vivad.model.errors import VivaError
from vivad.model.language import english
from vivad.model.origin import TakenPull

FETCH_TIME_LIMIT = 30.0
FETCH_LIFE = 60.0
_FETCH = ("--quiet", "--no-tags", "--no-prune", "--no-recurse-submodules", "--no-write-fetch-head")


class Base(msgspec.Struct, frozen=True):
    ref: str
    commit: str
    note: str | None = None  # why this is not simply the freshly fetched branch


class _Fetch(msgspec.Struct):
    started: float
    failure: asyncio.Task[str | None]


_fetches: dict[tuple[Path, str, str], _Fetch] = {}


async def choose_base(
    repository: Path, requested: str | None, asked_at: float | None = None, on: str | None = None
) -> Base:
    """The requested base, or else the default branch, as fresh as can be had.

    Callers share a fetch that is under way, and one of the last minute that began after `asked_at` (epoch seconds).
    `on` is the branch that the owner was on, if not that of the main checkout.
    """
    config = await read_config(repository)
    remote = main_remote(config)
    if requested:
        return await _requested(repository, remote, requested, asked_at)
    branch = await default_branch(repository)
    if branch is None:
        return await _revision(repository, "HEAD")
    base = await _freshest(repository, remote, branch, asked_at) or await _revision(repository, "HEAD")
    if remote and base.ref != branch and (base.note or "").startswith(_no_branch(remote, branch)):
        base = await _renamed(repository, remote, branch, asked_at) or base
    current = on or checked_out(repository)
    if current in (branch, base.ref.removeprefix(f"{remote}/"), None):
        return base
    if not await commits_at(repository, f"refs/heads/{current}"):  # unborn, so nothing could start there
        return base
    aside = english(f"your checkout is on {current}; pass --base {current} to start there")
    return Base(
        base.ref,
        base.commit,
        f"{base.note}; {aside}" if base.note else english(f"started from {base.ref}, but {aside}"),
    )


async def existing_branch(repository: Path, name: str, asked_at: float) -> Base | None:
    return await _freshest(repository, main_remote(await read_config(repository)), name, asked_at)


async def refresh_base(repository: Path, base_ref: str, asked_at: float) -> None:
    """For a later run, which cannot fetch. Offline, it has the base as last fetched."""
    if remote := main_remote(await read_config(repository)):
        names = dict.fromkeys(await merge_branches(repository, base_ref))
        fetched = await commits_at(repository, *(f"refs/remotes/{remote}/{name}" for name in names))
        for name in (name for name in names if f"refs/remotes/{remote}/{name}" in fetched):
            await _fetch(repository, remote, name, asked_at)


async def stale_names(repository: Path, base_ref: str) -> list[tuple[str, str]]:
    """Of the base's local and fetched names: each that lacks commits, with the other."""
    remote = main_remote(await read_config(repository))
    name = base_ref.removeprefix(f"{remote}/")
    refs = _refs_of(remote, name)
    tips = await commits_at(repository, *refs) if remote else {}
    if len(set(tips.values())) < 2:
        return []
    tip = {name: tips[refs[0]], f"{remote}/{name}": tips[refs[1]]}
    return [(one, other) for one, other in permutations(tip) if not await is_ancestor(repository, tip[other], tip[one])]


async def fetch_pull(repository: Path, pull: TakenPull) -> str:
    """Its head, under a ref of Viva's own: commits from a fork must not count as the owner's."""
    ref = f"refs/viva/pulls/{pull.number}"
    await git(repository, "fetch", *_FETCH, "--", pull.remote, f"+{pull.ref}:{ref}")
    return (await _revision(repository, ref)).commit


def pin_head(folder: Path, base: str | None) -> str | None:
    """HEAD as meant by somebody in `folder` now. The task may start later, and from another of the checkouts."""
    head = re.fullmatch(r"(?:HEAD|@)([~^].*)?", base or "")
    own = head and next(filter(None, map(git_dir, (folder, *folder.parents))), None)
    return read_line(own / "HEAD").removeprefix("ref: ") + (head[1] or "") if head and own else base


async def default_branch(repository: Path) -> str | None:
    """The remote's default branch, else the usual name, else the one checked out. It does not use the network."""
    config = await read_config(repository)
    remote = main_remote(config)
    prefixes = ["refs/heads/"]
    if remote:
        prefixes.append(f"refs/remotes/{remote}/")
        pointer = read_line(common_dir(repository) / prefixes[1] / "HEAD")
        if pointer.startswith(f"ref: {prefixes[1]}"):
            return pointer.removeprefix(f"ref: {prefixes[1]}")
    current = checked_out(repository)
    usual = [name for name in (config.get("init.defaultbranch"), "main", "master", "trunk") if name]
    if current in usual:
        return current
    tips = await commits_at(repository, *(prefix + name for name in usual for prefix in prefixes))
    return next((name for name in usual for prefix in prefixes if prefix + name in tips), current)


async def merge_branches(repository: Path, base_ref: str | None) -> list[str]:
    """The names of the default branch and of a task's base."""
    base = base_ref and base_ref.removeprefix(f"{main_remote(await read_config(repository))}/")
    return [name for name in (await default_branch(repository), base) if name and not is_tasks_branch(name)]


async def merge_targets(repository: Path, base_ref: str | None) -> list[str]:
    """Where merged work ends up: the tips of the default branch and of a task's base, here and as last fetched."""
    return list(dict.fromkeys((await merge_refs(repository, base_ref)).values()))


async def merge_refs(repository: Path, base_ref: str | None) -> dict[str, str]:
    """The same, by ref."""
    remote = main_remote(await read_config(repository))
    refs = [ref for name in await merge_branches(repository, base_ref) for ref in _refs_of(remote, name)]
    if base_ref and "/" in base_ref and not base_ref.startswith(f"{remote}/"):  # perhaps a branch of another remote
        refs.append(f"refs/remotes/{base_ref}")
    return await commits_at(repository, *refs)


def checked_out(repository: Path) -> str | None:
    return branch_at(common_dir(repository))


def main_remote(config: Config) -> str | None:
    return "origin" if "origin" in config.remotes else next(iter(config.remotes), None)


async def _requested(repository: Path, remote: str | None, name: str, asked_at: float | None) -> Base:
    if name in ("HEAD", "@"):  # It will mean something else by the time that the work is merged.
        head = await _revision(repository, name)
        ref = checked_out(repository) or head.commit
        return Base(ref, head.commit, english(f"started from HEAD of {repository}, which is {ref}"))
    if (await git(repository, "check-ref-format", f"refs/heads/{name}", ok=None)).code:
        return await _revision(repository, name)
    if remote and name.startswith(f"{remote}/") and name != f"{remote}/HEAD":
        failure = await _fetch(repository, remote, name.removeprefix(f"{remote}/"), asked_at)
        return Base(name, (await _revision(repository, name)).commit, failure and f"{failure}; started from {name}")
    is_branch = f"refs/heads/{name}" in await commits_at(repository, f"refs/heads/{name}")
    if not is_branch and (commit := await resolve(repository, name)):
        return Base(name.removeprefix("refs/heads/"), commit)
    return await _freshest(repository, remote, name, asked_at) or await _revision(repository, name)


async def _revision(repository: Path, name: str) -> Base:
    commit = await resolve(repository, name)
    if commit is None:
        raise VivaError(
            "NOT_FOUND",
            english(f"{repository} has no branch, tag or commit named {name}"),
            english("Give --base a name that `git branch --all` lists."),
        )
    return Base(name, commit)


async def _freshest(repository: Path, remote: str | None, branch: str, asked_at: float | None) -> Base | None:
    """The remote's branch, unless the local one has commits of its own: the task may well speak of those."""
    failure = await _fetch(repository, remote, branch, asked_at) if remote else None
    tracking = f"{remote}/{branch}"
    tips = await commits_at(repository, *_refs_of(remote, branch))
    local, fetched = tips.get(f"refs/heads/{branch}"), tips.get(f"refs/remotes/{tracking}")
    ahead = behind = 0
    if local and fetched and local != fetched:
        counts = await git(repository, "rev-list", "--left-right", "--count", f"{local}...{fetched}")
        ahead, behind = map(int, counts.text.split())
    if fetched and not ahead:
        return Base(tracking, fetched, failure and english(f"{failure}; started from {tracking} as last fetched"))
    if not local:
        return None
    start = english(
        f"started from your local {branch}{f', which is {ahead} ahead of {tracking}' if ahead else ''}"
        f"{f' and {behind} behind' if behind else ''}"
    )
    notes = [note for note in (failure, start) if note]
    return Base(branch, local, "; ".join(notes) if failure or ahead else None)


async def _renamed(repository: Path, remote: str, old: str, asked_at: float | None) -> Base | None:
    """A clone goes on taking `master` for the default after the remote has renamed it, and its copy never moves."""
    head = await git(repository, "ls-remote", "--symref", "--", remote, "HEAD", ok=None, seconds=FETCH_TIME_LIMIT)
    named = re.match(r"ref: refs/heads/(\S+)\tHEAD", head.text)
    if not named or not (base := await _freshest(repository, remote, named[1], asked_at)):
        return None
    note = base.note or english(f"started from {base.ref}")
    return Base(base.ref, base.commit, english(f"{remote}'s default branch is now {named[1]}, not {old}; {note}"))


def _no_branch(remote: str, branch: str) -> str:
    return english(f"{remote} has no branch {branch}")


def _refs_of(remote: str | None, branch: str) -> list[str]:
    return [f"refs/heads/{branch}", *([f"refs/remotes/{remote}/{branch}"] if remote else [])]


async def commits_at(repository: Path, *refs: str) -> dict[str, str]:
    loose = {ref: commit for ref in refs if (commit := loose_ref(repository, ref))}
    if loose.keys() == set(refs):
        return loose
    listing = await git(repository, "for-each-ref", "--format=%(refname) %(objectname)", *refs)
    pairs = (line.split(" ") for line in listing.text.split("\n") if line)
    return {ref: commit for ref, commit in pairs if ref in refs}


async def fetch_branch(repository: Path, remote: str, branch: str) -> str | None:
    """Now, or with a fetch that is under way. It says why if that failed."""
    return await _fetch(repository, remote, branch, None)


async def _fetch(repository: Path, remote: str, branch: str, asked_at: float | None) -> str | None:
    """Update one remote-tracking branch, and say why if that failed."""
    now = time.time()
    for key in [key for key, old in _fetches.items() if old.failure.done() and now - old.started > FETCH_LIFE]:
        del _fetches[key]
    last = _fetches.get((repository, remote, branch))
    if last is None or (last.failure.done() and last.started < (asked_at or now)):
        last = _Fetch(now, asyncio.create_task(_try_fetch(repository, remote, branch)))
        _fetches[repository, remote, branch] = last
    return await asyncio.shield(last.failure)


async def _try_fetch(repository: Path, remote: str, branch: str) -> str | None:
    refspec = f"+refs/heads/{branch}:refs/remotes/{remote}/{branch}"
    try:
        fetch = await git(repository, "fetch", *_FETCH, "--", remote, refspec, ok=None, seconds=FETCH_TIME_LIMIT)
    except VivaError as error:
        return english(f"could not fetch {remote} ({error.message})")
    if "couldn't find remote ref" in fetch.stderr:
        return _no_branch(remote, branch)
    return english(f"could not fetch {remote} ({fetch.cause.partition('; ')[0]})") if fetch.code else None
