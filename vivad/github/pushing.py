"""Pushing a task's branch with the owner's credentials."""

from functools import partial
from pathlib import Path

from vivad.github.hosting import remotes
from vivad.github.parcels import Parcel
from vivad.model.errors import VivaError
from vivad.repos.bases import main_remote
from vivad.repos.config import Config, read_config
from vivad.repos.git import CHECKOUT_TIME_LIMIT, git, is_ancestor, resolve
from vivad.viva import Viva

TIME_LIMIT = 600.0


def push_remote(config: Config, repository: Path) -> str:
    chosen = config.get("remote.pushdefault")
    if remote := (chosen if chosen in remotes(config) else main_remote(config)):
        return remote
    raise VivaError("INVALID", f"{repository} has no remote", "Add one, or merge locally with --merge.")


async def unpublished_before(parcel: Parcel) -> int:
    """How many commits that are not the task's own a push would publish with it."""
    count = await git(
        parcel.repository, "rev-list", "--count", parcel.commit, "--not", "--exclude=*/viva/*", "--remotes"
    )
    return max(0, int(count.text) - parcel.commits_total)


async def push(viva: Viva, parcel: Parcel, remote: str) -> None:
    """A rebased branch replaces what Viva pushed before, and never what anybody else added."""
    repository, ref, key = parcel.repository, f"refs/heads/{parcel.branch}", (str(parcel.repository), parcel.branch)
    last = viva.store.value("SELECT commit_id FROM pushed_branches WHERE repository = ? AND branch = ?", *key)
    grows = not last or (await resolve(repository, last) and await is_ancestor(repository, last, parcel.commit))
    options = ["--porcelain", "--no-follow-tags", "--recurse-submodules=no"]
    options += [] if grows else [f"--force-with-lease={ref}:{last}"]
    await _push_large_files(repository, remote, parcel.commit)
    pushed = await git(
        repository, "push", *options, "--", remote, f"{parcel.commit}:{ref}", ok=None, seconds=TIME_LIMIT
    )
    if "\t[rejected]" in pushed.text:
        raise VivaError(
            "CONFLICT",
            f"{parcel.branch} on {remote} was changed by somebody else, so it was not overwritten",
            f"Run `git fetch {remote}`, have the task merge {remote}/{parcel.branch}, and deliver again.",
        )
    if pushed.code:
        hint = f"Check that `git push {remote}` works there without asking for anything."
        raise VivaError("UNAVAILABLE", f"git push failed in {repository}: {pushed.cause}", hint)
    await viva.store.persist(
        partial(viva.store.execute, "REPLACE INTO pushed_branches VALUES (?, ?, ?)", *key, parcel.commit)
    )


async def _push_large_files(repository: Path, remote: str, commit: str) -> None:
    """Git LFS does this in a hook, and no hook runs here."""
    if not (await read_config(repository)).get("filter.lfs.clean"):
        return
    uses = await git(repository, "grep", "-q", "-F", "filter=lfs", commit, "--", ":(glob)**/.gitattributes", ok=(0, 1))
    if uses.code == 0:
        await git(repository, "lfs", "push", remote, commit, seconds=CHECKOUT_TIME_LIMIT)
