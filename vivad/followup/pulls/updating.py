"""The one push that Viva makes unasked: new work, to the branch of a pull request that it follows."""

import os
from pathlib import Path
from urllib.parse import quote

from msgspec import Struct
from msgspec.structs import replace

from vivad.delivery.changesets import Changeset, pack
from vivad.delivery.clearance import require_clearance
from vivad.delivery.gh import GitHub
from vivad.delivery.hosting import hosted_at
from vivad.delivery.records import Shipment
from vivad.delivery.sending import plan_sending
from vivad.followup.pulls.queries import last_check_of
from vivad.followup.pulls.records import Follow
from vivad.git.config import read_config
from vivad.git.git import git
from vivad.git.own_objects import own_objects
from vivad.model.errors import VivaError
from vivad.model.language import english
from vivad.store.store import Store
from vivad.worktrees.flags.paths import is_ci


class _Branch(Struct):
    protected: bool


async def allowed_changeset(store: Store, environ: dict[str, str], follow: Follow) -> Changeset:
    """The task's new work, if the order covers it. A refusal says why it waits for the owner."""
    # Files that are left out were there when the check ran, so only `include` holds for later work.
    uncommitted = follow.asked.uncommitted if follow.asked.uncommitted == "include" else None
    changesets = await pack(store, follow.task_id, follow.variant, follow.asked.into, uncommitted)
    changeset = next((each for each in changesets if each.worktree.id == follow.id), None)
    if changeset is None:
        raise _waits(english("nothing is left of its changes"))
    await require_clearance(store, changeset, merging=True)
    check = last_check_of(store, follow.task_id, changeset.candidate)
    if not (check and check.result == "passed"):
        raise _waits(english("no check has passed on it"))
    with own_objects(changeset.repository):
        await _refuse_beyond_the_order(follow, changeset)
    url = (await read_config(changeset.repository)).get(f"remote.{follow.remote}.url")
    github = GitHub(await hosted_at(url or "") or follow.hosted, environ)
    branch = await github.request("GET", f"branches/{quote(follow.branch)}", _Branch)
    if branch.protected or follow.branch == changeset.into:
        raise _waits(english(f"{follow.branch} is protected"))
    return changeset


async def plan_update(store: Store, environ: dict[str, str], follow: Follow, changeset: Changeset) -> Shipment:
    """Only the push: the order neither opens a pull request nor edits one."""
    shipment = await plan_sending(store, environ, changeset, replace(follow.asked, no_pr=True))
    if not shipment.push or (shipment.push.remote, shipment.push.branch) != (follow.remote, follow.branch):
        raise _waits(english(f"it would not go to {follow.branch} on {follow.remote} any more"))
    return shipment


async def _refuse_beyond_the_order(follow: Follow, changeset: Changeset) -> None:
    repository, folder = changeset.repository, Path(changeset.worktree.branch).parent
    # What the base has gained on a remote is no work of the member's.
    bases = [f"refs/remotes/{remote}/{changeset.into}" for remote in (await read_config(repository)).remotes]
    new = ("--ignore-missing", changeset.commit, "--not", follow.delivered, *bases)
    # Every commit counts, and of a merge what it has from none of its parents.
    log = await git(repository, "log", "-z", "--format=", "--name-only", "--no-renames", "-c", *new, "--")
    if touched := next(filter(is_ci, (name.strip("\n") for name in os.fsdecode(log.stdout).split("\0"))), None):
        raise _waits(english(f"it touches the CI file {touched}"))
    others = (f"--exclude={folder}/*", "--branches", "--tags", f"--exclude=*/{follow.branch}", "--remotes")
    commits, own = [set((await git(repository, "rev-list", *new, *more, "--")).text.split()) for more in ((), others)]
    if link := changeset.worktree.link:  # It has the runs' commits too. What the owner adds is theirs to publish.
        made = {commit.id for run in changeset.writers for output in run.evidence for commit in output.commits}
        apart = await git(repository, "rev-list", *new, f"--exclude={link.branch}", *others, "--")
        own |= made & set(apart.text.split())
    if foreign := commits - own:
        raise _waits(english(f"it would publish {min(foreign)[:10]}, which is from another branch"))


def _waits(reason: str) -> VivaError:
    return VivaError("CONFLICT", reason, "")
