"""Tries a repository as a write run would meet it, without a model: checkout, setup, a commit and the check."""

from pathlib import Path

from vivad.git.bases import choose_base
from vivad.git.checkouts import add_worktree
from vivad.git.evidence import gather
from vivad.git.removal import remove_worktree
from vivad.model.errors import VivaError
from vivad.model.home import Home
from vivad.model.hosts import refusal_note
from vivad.model.language import english
from vivad.model.moments import parse_duration
from vivad.model.options import RunOptions
from vivad.model.places import Repository
from vivad.model.settings import CHECK_TIMEOUT
from vivad.model.work import Checkout
from vivad.policy.ports import Ports
from vivad.protocol.repo import Step
from vivad.runner.shell_step import ShellResult, ShellSteps
from vivad.sandbox.spec import Sandboxes
from vivad.store.store import Store
from vivad.system.background import Background
from vivad.system.component import component
from vivad.worktrees.setup import (
    WorktreeSetup,
    are_the_owners,
)
from vivad.worktrees.worktrees import place_of

_COMMIT = "git commit --allow-empty -m 'chore: try a commit'"  # a subject that commitlint accepts
_trying: set[str] = set()


@component
class RepoChecks:
    store: Store
    home: Home
    background: Background
    ports: Ports
    sandboxes: Sandboxes
    setup: WorktreeSetup
    shell_steps: ShellSteps

    async def check(self, repository: Repository, base: str | None) -> list[Step]:
        if repository.id in _trying:
            raise VivaError("CONFLICT", f"{repository.path} is already being checked", "Wait for that check to end.")
        # Always the same place, so that the next check clears away one that a crash cut short.
        place, folder = (
            place_of(self.home, repository.path, f"check-{repository.id}", None),
            self.setup.setup_folder(repository.id),
        )
        _trying.add(repository.id)
        try:
            await remove_worktree(*place)
            await self.setup.clear_setup(repository.id, str(place[1]))
            try:
                return await self._steps(repository, place, folder, base)
            finally:
                if not self.background.stopping.is_set():
                    await remove_worktree(*place)
        finally:
            _trying.remove(repository.id)

    async def _steps(
        self, repository: Repository, place: tuple[Path, Path, str], folder: Path, requested: str | None
    ) -> list[Step]:
        options = RunOptions(allow_write=repository.allow_write, allow_socket=repository.allow_socket)
        await self.sandboxes.require(options)
        try:
            base = await choose_base(place[0], requested)
            await add_worktree(*place, base.commit)
        except VivaError as error:
            return [Step("worktree", False, f"{error.message}. {error.hint}")]
        steps = [Step("worktree", True, base.note or english(f"started from {base.ref}"))]
        checkout = Checkout(repository.path, str(place[1]), place[2], base.commit, base.commit)
        secrets = await self.setup.setup_secrets(repository, [checkout], folder)
        variables = self.setup.values_of(repository, repository.pass_env) | self.ports.allot(repository.ports)
        if repository.setup:
            owners = await are_the_owners([checkout])
            spec = await self.setup.enclose_writer([checkout], options, folder, None, variables | secrets, owners)
            ran = await self.setup.run_setup(repository, spec, folder, learn=owners)
            steps.append(_step("setup", repository.setup, ran, repository))
            if not steps[-1].passed:
                return steps
        else:
            steps.append(Step("setup", None, english("none is set: vivactl repo set --setup CMD")))
        # After setup, so with the hosts that it has just used.
        spec = await self.setup.enclose_writer([checkout], options, folder, None, variables)
        timeout = parse_duration(self.store.settings[CHECK_TIMEOUT])
        steps.append(
            _step(
                "commit",
                "git commit",
                await self.shell_steps.run(folder / "commit", _COMMIT, spec, timeout),
                repository,
            )
        )
        evidence = await gather(*place, base.commit)
        if evidence.note:
            steps[-1].detail += f"; {evidence.note}"
        if evidence.uncommitted:
            steps[1].detail += "; " + english(
                f"every task would show these as uncommitted: {', '.join(evidence.uncommitted[:5])}"
            )
        if not repository.check:
            return [*steps, Step("check", None, english("none is set: vivactl repo set --check CMD"))]
        ran = await self.shell_steps.run(folder / "check", repository.check, spec, timeout)
        return [*steps, _step("check", repository.check, ran, repository)]


def _step(name: str, command: str, ran: ShellResult, repository: Repository) -> Step:
    detail = command if ran.passed else f"{command}: exit code {ran.exit_code}\n{ran.tail}".strip()
    detail = f"{detail}\n{refusal_note(ran.refused_hosts, repository.path)}".strip()
    return Step(name, ran.passed, detail, str(ran.output), ran.refused_hosts)
