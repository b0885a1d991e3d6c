"""Moving a branch of the owner's, and the checkout that is on it: whole, or not at all."""

import asyncio
import os
import shutil
import tempfile
from contextlib import suppress
from pathlib import Path

import psutil

from vivad.delivery.records import Advance
from vivad.git.config import read_config
from vivad.git.git import CHECKOUT_TIME_LIMIT, git, is_ancestor, resolve
from vivad.git.lasting import await_lasting, run_lasting
from vivad.git.layout import common_dir, git_dir, read_line
from vivad.model.branches import is_tasks_branch
from vivad.model.errors import VivaError
from vivad.model.language import english
from vivad.system.listing import matching

_MERGE = ("merge", "--ff-only", "--no-squash", "--no-autostash", "--no-overwrite-ignore", "--quiet")
_LOCKED = english("another git command")
_UNDER_WAY = {"MERGE_HEAD": english("a merge"), "CHERRY_PICK_HEAD": english("a cherry-pick")}
_UNDER_WAY |= dict.fromkeys(("index.lock", "HEAD.lock", "ORIG_HEAD.lock"), _LOCKED)
_LITERAL = {"GIT_LITERAL_PATHSPECS": "1"}


async def tip_to_move(repository: Path, branch: str) -> str:
    ref = f"refs/heads/{branch}"
    if is_tasks_branch(branch):
        hint = "Start a new task with --after for each of the two."
        raise VivaError("INVALID", f"{branch} is a task's branch", hint)
    tip = await resolve(repository, ref)
    if tip is None:
        hint = "Check it out once, or name one with --into."
        raise VivaError("NOT_FOUND", f"{repository} has no branch {branch}", hint)
    # Its checkout is detached meanwhile, and aborting the rebase would take the merge off the branch again.
    common = common_dir(repository)
    rebasing = matching(common, "rebase-*/head-name") + matching(common, "worktrees/*/rebase-*/head-name")
    if ref in map(read_line, rebasing):
        raise VivaError(
            "CONFLICT",
            english(f"{branch} is being rebased in {repository}"),
            english("Finish that, then deliver again."),
        )
    return tip


async def require_room(repository: Path, advance: Advance, vivas_home: Path) -> None:
    """Refuse what git would refuse, while nothing is pushed or written yet."""
    if await tip_to_move(repository, advance.branch) != advance.old:
        message = english(f"{advance.branch} moved in {repository} while the result was being tested")
        raise VivaError("CONFLICT", message, english("Nothing was changed there. Try again."))
    if (lock := common_dir(repository) / f"refs/heads/{advance.branch}.lock").exists():
        raise _busy(repository, _LOCKED, lock)
    if not (checkout := await _checkout_on(repository, advance.branch, vivas_home)):
        return
    admin = git_dir(checkout) or common_dir(repository)
    for name, what in _UNDER_WAY.items():
        if (admin / name).exists():
            raise _busy(checkout, what, admin / name)
    with tempfile.TemporaryDirectory() as folder:
        env, sparse = {"GIT_INDEX_FILE": f"{folder}/index"}, await _sparseness(checkout)
        with suppress(FileNotFoundError):
            shutil.copy2(admin / "index", env["GIT_INDEX_FILE"])
        await git(checkout, "update-index", "-q", "--refresh", env=env, config=sparse, ok=None)
        trial = ("read-tree", "--dry-run", "-m", "-u", advance.old, advance.new)
        if (tried := await git(checkout, *trial, env=env, config=sparse, ok=None)).code:
            raise _no_room(checkout, tried.cause)
    if found := await asyncio.to_thread(_in_the_way, checkout, await _changes(checkout, advance)):
        raise _no_room(checkout, english(f"your {found} would be overwritten"))


def _in_the_way(checkout: Path, changes: dict[str, tuple[str, str]]) -> str | None:
    """`read-tree` takes no account of ignored files."""
    removed = {name.casefold() for name, (status, _) in changes.items() if status == "D"}
    added = [Path(name) for name, (status, _) in changes.items() if status == "A"]
    for name in map(str, {*added, *(parent for each in added for parent in each.parents)}):
        path = checkout / name
        if name.casefold() not in removed and (path.is_symlink() or path.is_file()):
            return name
    return None


async def advance_branch(repository: Path, advance: Advance, vivas_home: Path, folder: Path) -> None:
    """It also finishes what an earlier call with this folder began. Git overwrites no file of the owner's."""
    ref = f"refs/heads/{advance.branch}"
    earlier = await await_lasting(folder, CHECKOUT_TIME_LIMIT)
    tip = await resolve(repository, ref)
    if tip and await is_ancestor(repository, advance.new, tip):
        return
    checkout = await _checkout_on(repository, advance.branch, vivas_home)
    if earlier and tip == advance.old:
        await _undo(repository, checkout, advance, killed=earlier.code > 128)
    await require_room(repository, advance, vivas_home)
    if checkout:
        args, config = [*_MERGE, advance.new], await _sparseness(checkout)
    else:
        args, config = ["update-ref", "-m", "viva: deliver", ref, advance.new, advance.old], {}
    moved = await run_lasting(checkout or repository, folder, *args, config=config, seconds=CHECKOUT_TIME_LIMIT)
    tip = await resolve(repository, ref)
    if tip and await is_ancestor(repository, advance.new, tip):
        return
    if tip == advance.old:
        await _undo(repository, checkout, advance, killed=moved.code > 128)
    raise _no_room(checkout or repository, moved.cause if moved.code else english(f"it has left {advance.branch}"))


async def _undo(repository: Path, checkout: Path | None, advance: Advance, killed: bool) -> None:
    """Take back what a git that failed or was killed had written. A file that the owner has edited since stays."""
    admin = (checkout and git_dir(checkout)) or common_dir(repository)
    if killed and not await asyncio.to_thread(_git_runs_in, checkout or repository):
        own = (admin / name for name in ("index.lock", "HEAD.lock", "ORIG_HEAD.lock") if checkout)
        for lock in (*own, common_dir(repository) / f"refs/heads/{advance.branch}.lock"):
            lock.unlink(missing_ok=True)
    if checkout is None or not (changes := await _changes(checkout, advance)):
        return
    with tempfile.TemporaryDirectory() as folder:
        env = {"GIT_INDEX_FILE": f"{folder}/index"}
        not_old = await _differing(checkout, advance.old, changes, env)
        not_new = await _differing(checkout, advance.new, changes, env)
    for name, (status, blob) in changes.items():
        path = checkout / name
        touched = (path.is_symlink() or path.is_file()) and (status == "A" or (status != "D" and name in not_old))
        if touched and (name not in not_new or await _is_cut_short(path, checkout, blob)):
            path.unlink()
            with suppress(OSError):
                os.removedirs(path.parent)
    sparse = await _sparseness(checkout)
    listed = ("--pathspec-from-file=-", "--pathspec-file-nul")
    if (await git(checkout, "diff-index", "--cached", "--quiet", advance.old, "--", ok=(0, 1))).code:
        await git(checkout, "reset", "-q", advance.old, *listed, stdin=_names(changes), env=_LITERAL, config=sparse)
    missing = [name for name, (status, _) in changes.items() if status != "A" and not os.path.lexists(checkout / name)]
    if missing:  # It fails for those that a sparse checkout leaves out, and writes the others.
        restore = ("checkout-index", "-q", "-u", "-z", "--stdin")
        await git(checkout, *restore, stdin=_names(missing), config=sparse, ok=None, seconds=CHECKOUT_TIME_LIMIT)


async def _differing(checkout: Path, commit: str, names: dict[str, tuple[str, str]], env: dict[str, str]) -> set[str]:
    """The files on disk that are not as the commit has them."""
    await git(checkout, "read-tree", commit, env=env)
    await git(checkout, "update-index", "-q", "--refresh", env=env, ok=None, seconds=CHECKOUT_TIME_LIMIT)
    listing = await git(checkout, "diff-files", "--name-only", "-z", env=env)
    return set(os.fsdecode(listing.stdout).split("\0")) & names.keys()


async def _is_cut_short(path: Path, checkout: Path, blob: str) -> bool:
    if path.is_symlink():
        return False
    size = path.stat().st_size
    return not size or (await git(checkout, "cat-file", "blob", blob, keep=size, ok=None)).stdout == path.read_bytes()


def _git_runs_in(checkout: Path) -> bool:
    """If so, a lock there may be the owner's."""
    found = (each.info for each in psutil.process_iter(["name", "cwd"]))
    return any(each["name"] == "git" and Path(each["cwd"] or "/") == checkout.resolve() for each in found)


async def _changes(checkout: Path, advance: Advance) -> dict[str, tuple[str, str]]:
    """By path: git's letter for the change, and the new blob."""
    listing = await git(checkout, "diff-tree", "-r", "-z", "--no-renames", advance.old, advance.new)
    fields = os.fsdecode(listing.stdout).split("\0")
    return {name: (facts[-1], facts.split()[3]) for facts, name in zip(fields[0::2], fields[1::2], strict=False)}


def _names(names: list[str] | dict[str, tuple[str, str]]) -> bytes:
    return b"".join(os.fsencode(name) + b"\0" for name in names)


async def _sparseness(checkout: Path) -> dict[str, str]:
    """Viva's git ignores sparse checkouts by default, which here would fill in what the owner left out."""
    return {"core.sparseCheckout": (await read_config(checkout)).get("core.sparsecheckout") or "false"}


def _busy(checkout: Path, what: str, admin: Path) -> VivaError:
    return _no_room(checkout, english(f"{what} is under way ({admin})"))


def _no_room(checkout: Path, cause: str) -> VivaError:
    hint = english("Commit or stash your changes there, then deliver again.")
    return VivaError("CONFLICT", english(f"{checkout} cannot take the merge: {cause}"), hint)


async def _checkout_on(repository: Path, branch: str, vivas_home: Path) -> Path | None:
    listing = os.fsdecode((await git(repository, "worktree", "list", "--porcelain", "-z")).stdout)
    for first, *facts in (entry.split("\0") for entry in listing.split("\0\0")):
        path = Path(first.removeprefix("worktree "))
        if path == common_dir(repository):  # git takes a --separate-git-dir for the checkout
            path = repository
        # A run can point its own HEAD anywhere, and its worktree is no place to run the owner's git.
        own = path.is_dir() and not path.resolve().is_relative_to(vivas_home.resolve())
        if own and f"branch refs/heads/{branch}" in facts:
            return path
    return None
