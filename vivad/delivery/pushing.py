"""Pushing with the owner's credentials."""

from functools import partial
from pathlib import Path

from vivad.delivery import queries
from vivad.delivery.changesets import Changeset
from vivad.delivery.hooks import owners_hooks
from vivad.delivery.records import Push
from vivad.delivery.targets import tips_of
from vivad.git.bases import main_remote
from vivad.git.config import Config, read_config
from vivad.git.git import CHECKOUT_TIME_LIMIT, git, is_ancestor, resolve
from vivad.git.lasting import await_lasting, run_lasting
from vivad.model.errors import VivaError
from vivad.store.store import Store

TIME_LIMIT = 600.0
_OPTIONS = ("--porcelain", "--no-follow-tags", "--recurse-submodules=no")


def push_remote(config: Config, repository: Path) -> str:
    chosen = config.get("remote.pushdefault")
    if remote := (chosen if chosen in config.remotes else main_remote(config)):
        return remote
    raise VivaError("INVALID", f"{repository} has no remote", "Add one, or merge locally with --merge.")


async def unpublished(repository: Path, commit: str) -> int:
    """How many commits a push of this one would publish."""
    return int((await git(repository, "rev-list", "--count", commit, "--not", "--exclude=*/viva/*", "--remotes")).text)


async def added_by_others(store: Store, changeset: Changeset, pushed_as: str) -> list[str]:
    """The fetched tips of the task's branch that Viva did not push."""
    ours = (
        await resolve(changeset.repository, f"refs/heads/{changeset.worktree.branch}"),
        queries.last_pushed(store, changeset.repository, pushed_as),
    )
    return [tip for tip in await tips_of(changeset.repository, pushed_as) if tip not in ours]


async def ask_hook(repository: Path, wanted: Push, changesets: list[Changeset]) -> str | None:
    """Let the owner's pre-push hook object, as it could to their own `git push`. It returns why it was not asked."""
    hooks = await owners_hooks(repository, "pre-push", changesets)
    if not isinstance(hooks, dict):
        return hooks
    trial = ("push", "--dry-run", "--force", *_OPTIONS, "--", wanted.remote, _refspec(wanted))
    tried = await git(repository, *trial, config=hooks, ok=None, seconds=TIME_LIMIT)
    if tried.code:
        said = " ".join(f"{tried.text} {tried.cause}".split())[-900:]
        hint = "Put that right, or skip your pre-push hook with --no-verify."
        raise VivaError("CONFLICT", f"the push was stopped in {repository}: {said}", hint)
    return None


async def require_pushable(repository: Path, wanted: Push) -> None:
    """As far as a dry run tells: the remote answers, takes the login, and has not moved on. Its hooks are not asked."""
    force = [] if wanted.shared or wanted.inherited else ["--force"]  # `push` works out a lease for the others
    trial = ("push", "--dry-run", *force, *_OPTIONS, "--", wanted.remote, _refspec(wanted))
    tried = await git(repository, *trial, ok=None, seconds=TIME_LIMIT)
    if tried.code:
        moved = "\t[rejected]" in tried.text
        cause = f"{wanted.branch} on {wanted.remote} has commits that the work lacks" if moved else tried.cause
        hint = f"Check that `git pull` and `git push {wanted.remote}` work there, then try again."
        raise VivaError("CONFLICT" if moved else "UNAVAILABLE", f"git push would fail in {repository}: {cause}", hint)


async def push(store: Store, repository: Path, wanted: Push, folder: Path) -> None:
    """A rebased branch replaces what Viva pushed before, and never what anybody else added.

    It also finishes what an earlier call with this folder began.
    """
    remote, branch = wanted.remote, wanted.branch
    pushed = await await_lasting(folder, TIME_LIMIT)
    if pushed is None or pushed.code:
        lease = [] if wanted.shared or wanted.inherited else await _lease(store, repository, wanted)
        await _push_large_files(repository, remote, wanted.commit)
        if not wanted.shared:
            await store.persist(partial(queries.record_try, store, repository, branch, wanted.commit))
        args = ("push", *_OPTIONS, *lease, "--", remote, _refspec(wanted))
        pushed = await run_lasting(repository, folder, *args, seconds=TIME_LIMIT)
    if pushed.code and not await _has_arrived(repository, wanted):
        if "\t[rejected]" in pushed.text:
            last = queries.last_pushed(store, repository, branch) if wanted.inherited else None
            if last and last == await remote_tip(repository, remote, branch):
                message = f"the work does not build on the last delivery to {branch}, which was not overwritten"
                hint = f"If that was squashed, give --squash again. Or else have the task merge {last[:12]}."
                raise VivaError("CONFLICT", message, hint)
            again = f"Run `git fetch {remote}`, have the task merge {remote}/{branch}, and deliver again."
            raise VivaError(
                "CONFLICT",
                f"{branch} on {remote} was changed by somebody else, so it was not overwritten",
                "Nothing was changed there. Land again, to test the work on top of theirs." if wanted.shared else again,
            )
        if "\t[remote rejected]" in pushed.text:
            instead = " If the branch is protected, use `vivactl land --pr`." * wanted.shared
            hint = f"Nothing was changed in {repository}.{instead}"
            raise VivaError("CONFLICT", f"{remote} refused the push to {branch}: {pushed.cause}", hint)
        hint = f"Check that `git push {remote}` works there without asking for anything."
        raise VivaError("UNAVAILABLE", f"git push failed in {repository}: {pushed.cause}", hint)
    if not wanted.shared:
        await store.persist(partial(queries.record_push, store, repository, branch, wanted.commit))


async def remote_tip(repository: Path, remote: str, branch: str) -> str | None:
    url = (await read_config(repository)).get(f"remote.{remote}.pushurl") or remote
    listing = await git(repository, "ls-remote", "--", url, f"refs/heads/{branch}")
    lines = (line.split("\t") for line in listing.text.splitlines())
    return next((commit for commit, ref in lines if ref == f"refs/heads/{branch}"), None)


async def _lease(store: Store, repository: Path, wanted: Push) -> list[str]:
    last = queries.last_pushed(store, repository, wanted.branch)
    # A push whose answer was lost may have arrived all the same.
    if tried := queries.tried(store, repository, wanted.branch):
        tip = await remote_tip(repository, wanted.remote, wanted.branch)
        last = tip if tip in tried else last
    if not last or (await resolve(repository, last) and await is_ancestor(repository, last, wanted.commit)):
        return []
    return [f"--force-with-lease=refs/heads/{wanted.branch}:{last}"]


async def _has_arrived(repository: Path, wanted: Push) -> bool:
    """The remote may have taken the push and lost its answer, and others may have pushed on top since."""
    try:
        tip = await remote_tip(repository, wanted.remote, wanted.branch)
        if tip is None or not wanted.shared:
            return tip == wanted.commit
        options = ("--quiet", "--no-tags", "--no-recurse-submodules", "--no-write-fetch-head")
        await git(repository, "fetch", *options, "--", wanted.remote, f"refs/heads/{wanted.branch}")
        return await is_ancestor(repository, wanted.commit, tip)
    except VivaError:
        return False


def _refspec(wanted: Push) -> str:
    return f"{wanted.commit}:refs/heads/{wanted.branch}"


async def _push_large_files(repository: Path, remote: str, commit: str) -> None:
    """Git LFS does this in a hook, which the push itself does not run."""
    if not (await read_config(repository)).get("filter.lfs.clean"):
        return
    uses = await git(repository, "grep", "-q", "-F", "filter=lfs", commit, "--", ":(glob)**/.gitattributes", ok=(0, 1))
    if uses.code == 0:
        await git(repository, "lfs", "push", remote, commit, seconds=CHECKOUT_TIME_LIMIT)
