"""A repository's setup command, which readies a worktree before its first write run.

Setup runs code from the worktree and from package caches. So it gets its secrets only where no member can have
written either: on a commit of the owner's, before any write run, and with empty caches that the worktree then keeps.
"""

import asyncio
import os
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from vivad.agents.members import sandboxed
from vivad.agents.workers.keys import MIN_SECRET_LENGTH
from vivad.git.git import holds_members_work
from vivad.git.layout import remove_tree
from vivad.model.errors import VivaError
from vivad.model.execution import Dispatch
from vivad.model.moments import parse_duration, positive_duration
from vivad.model.options import RunOptions
from vivad.model.places import Repository, Worktree
from vivad.model.work import Checkout, WorkLocation
from vivad.runner.shell_step import ShellResult, run_shell_step
from vivad.sandbox.passed import read_passed
from vivad.sandbox.spec import SandboxSpec, enclose, own_caches
from vivad.store.settings import Setting
from vivad.viva import Viva
from vivad.worktrees.registry import repository_at
from vivad.worktrees.worktrees import chosen_worktrees

SETUP_TIMEOUT = Setting("setup_timeout", str, "30m", "How long a worktree's setup command may take.", positive_duration)


def setup_folder(viva: Viva, holder: str) -> Path:
    return viva.home.setups / holder


async def clear_setup(viva: Viva, holder: str, worktree: str) -> None:
    for folder in (setup_folder(viva, holder), own_caches(viva, worktree)):
        await asyncio.to_thread(remove_tree, folder)


async def set_up(viva: Viva, worktree: Worktree, checkouts: list[Checkout], dispatch: Dispatch) -> None:
    repository = repository_at(viva, worktree.repository)
    if worktree.set_up or not (repository and repository.setup):
        return
    # By dispatch, so that the next daemon takes up this attempt and the next dispatch makes a new one.
    folder = setup_folder(viva, worktree.id) / dispatch.id
    ordered = sorted(checkouts, key=lambda checkout: checkout.repository != worktree.repository)
    writers = "SELECT 1 FROM executions WHERE task_id = ? AND writes = ? AND started_at >= ?"
    written = viva.store.value(writers, dispatch.task_id, dispatch.writes, worktree.created_at)
    secrets = {} if written else await setup_secrets(viva, repository, ordered, folder)
    withheld = [name for name in repository.setup_env if name not in secrets]
    if withheld:
        _inherit_caches(viva, worktree)
    spec = await enclose_writer(viva, ordered, dispatch.options, folder, dispatch.passed)
    ran = await run_setup(viva, repository, spec, folder, secrets)
    if not ran.passed:
        with viva.store.transaction():
            viva.journal.append("setup.failed", dispatch, exit_code=ran.exit_code, output_path=str(ran.output))
        without = f" It ran without {', '.join(withheld)}, since a member has written here." if withheld else ""
        raise VivaError(
            "UNAVAILABLE",
            f"the setup command of {repository.path} failed with exit code {ran.exit_code}: {ran.tail[-500:]}",
            f"Its output is in {ran.output}.{without} Try it with `vivactl repo check`, then dispatch again.",
        )
    await viva.store.persist(partial(viva.store[Worktree].update, worktree, set_up=True))


async def setup_secrets(viva: Viva, repository: Repository, checkouts: list[Checkout], folder: Path) -> dict[str, str]:
    """The variables that setup may have in the first of `checkouts`. Call it before the enclosure is made."""
    secrets = values_of(viva, repository, repository.setup_env)
    if not secrets or any([await holds_members_work(Path(each.repository), str(each.head)) for each in checkouts]):
        return {}
    if not folder.exists():  # else an earlier daemon began this very attempt
        caches = own_caches(viva, str(checkouts[0].worktree))
        await asyncio.to_thread(remove_tree, caches)
        caches.mkdir(parents=True)
    viva.keep_secret([value for value in secrets.values() if len(value) >= MIN_SECRET_LENGTH])
    return secrets


def _inherit_caches(viva: Viva, worktree: Worktree) -> None:
    """The task that this one builds on has already downloaded the private packages."""
    caches = own_caches(viva, worktree.path)
    for task_id in worktree.after:
        for earlier in chosen_worktrees(viva, task_id) if not os.path.lexists(caches) else []:
            if earlier.repository == worktree.repository and (warm := own_caches(viva, earlier.path)).is_dir():
                caches.symlink_to(warm.resolve())


async def enclose_writer(
    viva: Viva, checkouts: list[Checkout], options: RunOptions, folder: Path, passed: str | None
) -> SandboxSpec:
    """The confinement of a write run in the first of `checkouts`."""
    location = WorkLocation("worktree", str(checkouts[0].worktree), checkouts[0].branch, "write")
    confined = sandboxed(viva, options)
    return await enclose(viva, location, checkouts, options, files=folder / "files", sandboxed=confined, passed=passed)


async def run_setup(
    viva: Viva, repository: Repository, spec: SandboxSpec, folder: Path, secrets: dict[str, str]
) -> ShellResult:
    assert repository.setup
    spec = replace(spec, env=spec.env | secrets)
    timeout = parse_duration(viva.settings[SETUP_TIMEOUT])
    return await run_shell_step(viva, folder / "setup", repository.setup, spec, timeout)


def values_of(viva: Viva, repository: Repository, names: list[str]) -> dict[str, str]:
    return {name: value for name, value in read_passed(viva, repository.passed).items() if name in names}
