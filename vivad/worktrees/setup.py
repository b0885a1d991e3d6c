"""A repository's setup command, which readies a worktree before its first write run.

Setup runs code from the worktree and from package caches. So it gets its secrets only where no member can have
written either: on a commit of the owner's, before any write run, and with empty caches that the worktree then keeps.
On a commit of the owner's it may also reach any public host.
"""

import asyncio
import os
from functools import partial
from pathlib import Path

from viva_proxy.hosts import Host, parse_list
from viva_proxy.policy import REACHED, recorded
from vivad.agents.members import sandboxed
from vivad.agents.workers.keys import MIN_SECRET_LENGTH
from vivad.git.git import holds_members_work
from vivad.git.layout import remove_tree
from vivad.model.errors import VivaError
from vivad.model.execution import Dispatch
from vivad.model.home import Home
from vivad.model.hosts import MOST_HOSTS, refusal_note
from vivad.model.language import english
from vivad.model.moments import parse_duration
from vivad.model.options import RunOptions
from vivad.model.places import Repository, Worktree
from vivad.model.settings import SETUP_TIMEOUT
from vivad.model.work import Checkout, WorkLocation
from vivad.protocol.events import SetupFailed
from vivad.runner.shell_step import ShellResult, ShellSteps
from vivad.sandbox.fences import Needs
from vivad.sandbox.passed import PassedValues
from vivad.sandbox.spec import Sandboxes, SandboxSpec
from vivad.store.repositories import repository_at
from vivad.store.store import Store
from vivad.system.component import component
from vivad.worktrees.queries import was_written
from vivad.worktrees.worktrees import chosen_worktrees


@component
class WorktreeSetup:
    store: Store
    home: Home
    passed_values: PassedValues
    sandboxes: Sandboxes
    shell_steps: ShellSteps

    def setup_folder(self, holder: str) -> Path:
        return self.home.setups / holder

    async def clear_setup(self, holder: str, worktree: str) -> None:
        for folder in (self.setup_folder(holder), self.sandboxes.own_caches(worktree)):
            await asyncio.to_thread(remove_tree, folder)

    async def set_up(self, worktree: Worktree, checkouts: list[Checkout], dispatch: Dispatch) -> None:
        repository = repository_at(self.store, worktree.repository)
        if worktree.set_up or not (repository and repository.setup):
            return
        # By dispatch, so that the next daemon takes up this attempt and the next dispatch makes a new one.
        folder = self.setup_folder(worktree.id) / dispatch.id
        ordered = sorted(checkouts, key=lambda checkout: checkout.repository != worktree.repository)
        written = was_written(self.store, worktree)
        secrets = {} if written else await self.setup_secrets(repository, ordered, folder)
        withheld = [name for name in repository.setup_env if name not in secrets]
        if withheld:
            self._inherit_caches(worktree)
        owners = not written and await are_the_owners(ordered)
        spec = await self.enclose_writer(ordered, dispatch.options, folder, dispatch.spec.passed, secrets, owners)
        ran = await self.run_setup(repository, spec, folder, learn=owners)
        if not ran.passed:
            with self.store.transaction():
                self.store.journal.append(SetupFailed(exit_code=ran.exit_code, output_path=str(ran.output)), dispatch)
            without = (
                english(f" It ran without {', '.join(withheld)}, since a member has written here.") if withheld else ""
            )
            again = english(" Try it with `vivactl repo check`, then dispatch again. ")
            raise setup_failure(repository, ran, english(f"Its output is in {ran.output}.") + without + again)
        await self.store.persist(partial(self.store[Worktree].update, worktree, set_up=True))

    async def setup_secrets(self, repository: Repository, checkouts: list[Checkout], folder: Path) -> dict[str, str]:
        """The variables that setup may have in the first of `checkouts`. Call it before the enclosure is made."""
        secrets = self.values_of(repository, repository.setup_env)
        if not secrets or not await are_the_owners(checkouts):
            return {}
        if not folder.exists():  # else an earlier daemon began this very attempt
            caches = self.sandboxes.own_caches(str(checkouts[0].worktree))
            await asyncio.to_thread(remove_tree, caches)
            caches.mkdir(parents=True)
        self.store.secrets.keep([value for value in secrets.values() if len(value) >= MIN_SECRET_LENGTH])
        return secrets

    def _inherit_caches(self, worktree: Worktree) -> None:
        """The task that this one builds on has already downloaded the private packages."""
        caches = self.sandboxes.own_caches(worktree.path)
        for task_id in worktree.after:
            for earlier in chosen_worktrees(self.store, task_id) if not os.path.lexists(caches) else []:
                if (
                    earlier.repository == worktree.repository
                    and (warm := self.sandboxes.own_caches(earlier.path)).is_dir()
                ):
                    caches.symlink_to(warm.resolve())

    async def enclose_writer(
        self,
        checkouts: list[Checkout],
        options: RunOptions,
        folder: Path,
        passed: str | None,
        variables: dict[str, str],
        public: bool = False,
    ) -> SandboxSpec:
        """The confinement of a write run in the first of `checkouts`."""
        location = WorkLocation("worktree", str(checkouts[0].worktree), checkouts[0].branch, "write")
        confined = sandboxed(self.store, options)
        return await self.sandboxes.spec_for(
            location,
            checkouts,
            options,
            files=folder / "files",
            sandboxed=confined,
            passed=passed,
            variables=variables,
            needs=Needs(public=public),
        )

    async def run_setup(
        self, repository: Repository, spec: SandboxSpec, folder: Path, learn: bool, at_most: float = float("inf")
    ) -> ShellResult:
        """`learn`: the public hosts that it uses are listed for the repository's runs from now on."""
        assert repository.setup
        timeout = min(parse_duration(self.store.settings[SETUP_TIMEOUT]), at_most)
        ran = await self.shell_steps.run(folder / "setup", repository.setup, spec, timeout)
        if learn and (reached := parse_list(recorded(folder / "setup", REACHED))):
            await self.store.persist(partial(self._remember, repository.path, reached))
        return ran

    def _remember(self, path: str, reached: list[Host]) -> None:
        if repository := repository_at(self.store, path):
            hosts = dict.fromkeys([*repository.setup_hosts, *(each.shown for each in reached if not each.is_loopback)])
            self.store[Repository].update(repository, setup_hosts=list(hosts)[-MOST_HOSTS:])

    def values_of(self, repository: Repository, names: list[str]) -> dict[str, str]:
        return {name: value for name, value in self.passed_values.read(repository.passed).items() if name in names}


def setup_failure(repository: Repository, ran: ShellResult, advice: str) -> VivaError:
    message = english(
        f"the setup command of {repository.path} failed with exit code {ran.exit_code}: {ran.tail[-500:]}"
    )
    return VivaError("UNAVAILABLE", message, (advice + refusal_note(ran.refused_hosts, repository.path)).strip())


async def are_the_owners(checkouts: list[Checkout]) -> bool:
    return not any([await holds_members_work(Path(each.repository), str(each.head)) for each in checkouts])
