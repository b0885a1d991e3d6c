"""Pushing a task's branch with the owner's credentials."""

from functools import partial
from pathlib import Path

from vivad.delivery import queries
from vivad.delivery.changesets import Changeset
from vivad.delivery.targets import tips_of
from vivad.git.bases import main_remote
from vivad.git.config import Config, read_config
from vivad.git.git import CHECKOUT_TIME_LIMIT, git, holds_members_work, is_ancestor, resolve
from vivad.git.hooks import has_hook, hooks_dir
from vivad.git.layout import common_dir
from vivad.model.errors import VivaError
from vivad.store.store import Store

TIME_LIMIT = 600.0
_OPTIONS = ("--porcelain", "--no-follow-tags", "--recurse-submodules=no")


def push_remote(config: Config, repository: Path) -> str:
    chosen = config.get("remote.pushdefault")
    if remote := (chosen if chosen in config.remotes else main_remote(config)):
        return remote
    raise VivaError("INVALID", f"{repository} has no remote", "Add one, or merge locally with --merge.")


async def unpublished_before(changeset: Changeset) -> int:
    """How many commits that are not the task's own a push would publish with it."""
    count = await git(
        changeset.repository, "rev-list", "--count", changeset.commit, "--not", "--exclude=*/viva/*", "--remotes"
    )
    return max(0, int(count.text) - changeset.commits_total)


async def added_by_others(store: Store, changeset: Changeset) -> list[str]:
    """The fetched tips of the task's branch that Viva did not push."""
    ours = (
        await resolve(changeset.repository, f"refs/heads/{changeset.branch}"),
        queries.last_pushed(store, changeset.repository, changeset.branch),
    )
    return [tip for tip in await tips_of(changeset.repository, changeset.branch) if tip not in ours]


async def ask_hook(changeset: Changeset, remote: str) -> str | None:
    """Let the owner's pre-push hook object, as it could to their own `git push`. It returns why it was not asked."""
    repository = changeset.repository
    hooks = hooks_dir(await read_config(repository), common_dir(repository), repository)
    if not has_hook(await read_config(repository), hooks, "pre-push"):
        return None
    # A hook runs files of the checkout, so none of those may be an agent's that the owner has not merged.
    shared = (await git(repository, "merge-base", "HEAD", changeset.result, ok=None)).text
    if shared in [commit.id for commit in changeset.commits] or (
        shared and await holds_members_work(repository, "HEAD")
    ):
        return "Your pre-push hook did not run, because your checkout is on a task's commits."
    trial = (
        "push",
        "--dry-run",
        "--force",
        *_OPTIONS,
        "--",
        remote,
        f"{changeset.commit}:refs/heads/{changeset.branch}",
    )
    tried = await git(repository, *trial, config={"core.hooksPath": str(hooks)}, ok=None, seconds=TIME_LIMIT)
    if tried.code:
        said = " ".join(f"{tried.text} {tried.cause}".split())[-900:]
        hint = "Put that right, or skip your pre-push hook with --no-verify."
        raise VivaError("CONFLICT", f"the push was stopped in {repository}: {said}", hint)
    return None


async def push(store: Store, changeset: Changeset, remote: str) -> None:
    """A rebased branch replaces what Viva pushed before, and never what anybody else added."""
    repository, ref = changeset.repository, f"refs/heads/{changeset.branch}"
    last = queries.last_pushed(store, changeset.repository, changeset.branch)
    grows = not last or (await resolve(repository, last) and await is_ancestor(repository, last, changeset.commit))
    options = _OPTIONS if grows else (*_OPTIONS, f"--force-with-lease={ref}:{last}")
    await _push_large_files(repository, remote, changeset.commit)
    pushed = await git(
        repository, "push", *options, "--", remote, f"{changeset.commit}:{ref}", ok=None, seconds=TIME_LIMIT
    )
    if "\t[rejected]" in pushed.text:
        raise VivaError(
            "CONFLICT",
            f"{changeset.branch} on {remote} was changed by somebody else, so it was not overwritten",
            f"Run `git fetch {remote}`, have the task merge {remote}/{changeset.branch}, and deliver again.",
        )
    if pushed.code:
        hint = f"Check that `git push {remote}` works there without asking for anything."
        raise VivaError("UNAVAILABLE", f"git push failed in {repository}: {pushed.cause}", hint)
    await store.persist(partial(queries.record_push, store, repository, changeset.branch, changeset.commit))


async def _push_large_files(repository: Path, remote: str, commit: str) -> None:
    """Git LFS does this in a hook, which the push itself does not run."""
    if not (await read_config(repository)).get("filter.lfs.clean"):
        return
    uses = await git(repository, "grep", "-q", "-F", "filter=lfs", commit, "--", ":(glob)**/.gitattributes", ok=(0, 1))
    if uses.code == 0:
        await git(repository, "lfs", "push", remote, commit, seconds=CHECKOUT_TIME_LIMIT)
