"""A repository's setup command, which readies a worktree before its first write run."""

from functools import partial
from pathlib import Path

from vivad.dispatch.chores import Chore, run_chore
from vivad.dispatch.crew import sandboxed
from vivad.dispatch.enclosure import Enclosure, enclose
from vivad.dispatch.passed import read_passed
from vivad.model.errors import VivaError
from vivad.model.execution import Dispatch
from vivad.model.moments import parse_duration
from vivad.model.options import RunOptions
from vivad.model.places import Repository, Worktree
from vivad.model.work import Checkout, WorkLocation
from vivad.places.registry import repository_at
from vivad.store.settings import Setting
from vivad.viva import Viva

SETUP_TIMEOUT = Setting("setup_timeout", str, "30m", "How long a worktree's setup command may take.", parse_duration)


def setup_folder(viva: Viva, holder: str) -> Path:
    return viva.home.path / "setups" / holder


async def set_up(viva: Viva, worktree: Worktree, checkouts: list[Checkout], dispatch: Dispatch) -> None:
    if worktree.set_up:
        return
    repository = repository_at(viva, worktree.repository)
    if repository and repository.setup:
        # By dispatch, so that the next daemon takes up this attempt and the next dispatch makes a new one.
        folder = setup_folder(viva, worktree.id) / dispatch.id
        ordered = sorted(checkouts, key=lambda checkout: checkout.repository != worktree.repository)
        enclosure = await enclose_writer(viva, ordered, dispatch.options, folder, dispatch.passed)
        chore = await run_setup(viva, repository, enclosure, folder)
        if not chore.passed:
            with viva.store.transaction():
                viva.journal.append("setup.failed", dispatch, exit_code=chore.exit_code, output_path=str(chore.output))
            raise VivaError(
                "UNAVAILABLE",
                f"the setup command of {repository.path} failed with exit code {chore.exit_code}: {chore.tail[-500:]}",
                f"Its output is in {chore.output}. Try it with `vivactl repo check`, then dispatch the task again.",
            )
    await viva.store.persist(partial(viva.store[Worktree].update, worktree, set_up=True))


async def enclose_writer(
    viva: Viva, checkouts: list[Checkout], options: RunOptions, folder: Path, passed: str | None
) -> Enclosure:
    """The confinement of a write run in the first of `checkouts`."""
    location = WorkLocation("worktree", str(checkouts[0].worktree), checkouts[0].branch, "write")
    confined = sandboxed(viva, options)
    return await enclose(viva, location, checkouts, options, files=folder / "files", sandboxed=confined, passed=passed)


async def run_setup(viva: Viva, repository: Repository, enclosure: Enclosure, folder: Path) -> Chore:
    assert repository.setup
    secrets = values_of(viva, repository, repository.setup_env)
    viva.keep_secret([value for value in secrets.values() if len(value) >= 8])
    enclosure.env |= secrets
    timeout = parse_duration(viva.settings[SETUP_TIMEOUT])
    return await run_chore(viva, folder / "setup", repository.setup, enclosure, timeout)


def values_of(viva: Viva, repository: Repository, names: list[str]) -> dict[str, str]:
    return {name: value for name, value in read_passed(viva, repository.passed).items() if name in names}
