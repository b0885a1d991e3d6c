"""What a run, or a command on its behalf, may see and do."""

import hashlib
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from types import MappingProxyType

from msgspec import Struct

from viva_supervisor import Job, Rule, sandbox_problem
from viva_supervisor.rules import Access
from vivad.agents.catalog.files import Catalogs
from vivad.agents.members import sandboxed as wants_sandbox
from vivad.agents.workers.owner import private_rules
from vivad.git.access import access, access_without_repository
from vivad.model.errors import VivaError
from vivad.model.home import Home
from vivad.model.options import RunOptions
from vivad.model.work import Checkout, WorkLocation
from vivad.sandbox.passed import PassedValues
from vivad.sandbox.policy import owner_rules
from vivad.store.store import Store
from vivad.system.component import component
from vivad.system.environment import allowed, caches
from vivad.system.program_files import own_rules, program_rules


class SandboxView(Struct, frozen=True):
    """A confinement as it may be shown or recorded. Any value may be a secret, so variables are only named."""

    sandboxed: bool
    cwd: str
    paths: dict[str, Access]
    sockets: list[str]
    env: list[str]


@dataclass(frozen=True)
class SandboxSpec:
    """Made by `Sandboxes.spec_for` alone."""

    cwd: Path
    env: Mapping[str, str] = field(repr=False)
    rules: tuple[Rule, ...]  # what it may read and write
    sockets: tuple[Path, ...]
    sandboxed: bool

    def job(self, folder: Path, argv: list[str], stdin: Path | None, output_limit: int) -> Job:
        rules = list(self.rules) if self.sandboxed else None
        return Job(folder, argv, dict(self.env), self.cwd, stdin, rules, output_limit, list(self.sockets))

    def view(self) -> SandboxView:
        paths = {str(rule.path): rule.access for rule in self.rules if self.sandboxed}
        return SandboxView(self.sandboxed, str(self.cwd), paths, list(map(str, self.sockets)), sorted(self.env))


@component
class Sandboxes:
    store: Store
    home: Home
    environ: dict[str, str]
    catalogs: Catalogs
    passed_values: PassedValues

    async def spec_for(
        self,
        location: WorkLocation,
        checkouts: list[Checkout],
        options: RunOptions,
        *,
        files: Path,
        sandboxed: bool,
        passed: str | None = None,
        program: Path = Path("/bin/sh"),
        extra_rules: Sequence[Rule] = (),
        variables: Mapping[str, str] = {},
        first_on_path: Path | None = None,
    ) -> SandboxSpec:
        """`files` is a folder that the process can read and not write. `extra_rules` and `variables` go on top."""
        if sandboxed:  # asked again, since work may have waited in the queue or come from a schedule
            await self.require(options)
        env = allowed(self.environ) | self.passed_values.read(passed)
        env.setdefault("PATH", os.defpath)
        catalog = self.catalogs.current()
        cache = self._cache_folder(checkouts, sandboxed)
        rules = [
            *program_rules(program, env["PATH"]),
            *own_rules(),
            *owner_rules(Path.home(), self.environ),
            *private_rules(catalog.workers.values(), self.environ, catalog.engines.values()),
            Rule(files, "read"),
            Rule(cache, "write"),
        ]
        write = location.mode == "write"
        if not checkouts:
            git = await access_without_repository(files)
            rules += [*git.rules, Rule(Path(location.path), "write" if write else "read")]
            env |= git.env
        for checkout in reversed(checkouts):  # the first is where the run starts, so its settings go on top
            worktree = Path(checkout.worktree) if checkout.worktree else None
            git = await access(Path(checkout.repository), worktree, checkout.branch, write, files)
            rules += git.rules
            env |= git.env
        rules += [Rule(Path(path), "write") for path in options.allow_write]
        rules.append(Rule(self.home.path, "hide"))  # last, since the owner may keep that very folder in git
        env = {**caches(cache), **env, "PWD": location.path, **variables}
        if first_on_path:
            env["PATH"] = f"{first_on_path}{os.pathsep}{env['PATH']}"
        sockets = tuple(map(Path, options.allow_socket))
        return SandboxSpec(Path(location.path), MappingProxyType(env), (*rules, *extra_rules), sockets, sandboxed)

    async def require(self, options: RunOptions) -> None:
        if wants_sandbox(self.store, options) and (problem := await sandbox_problem()):
            cause, remedy = problem
            hint = f"{remedy} Or run unconfined: `vivactl config set sandbox off`."
            raise VivaError("UNAVAILABLE", f"no sandbox works here: {cause}", hint)

    def own_caches(self, worktree: str) -> Path:
        """Where this exists, it stands in for the repository's caches. `worktrees.setup` says why."""
        return self.home.caches / "-".join(Path(worktree).parts[-2:])

    def _cache_folder(self, checkouts: list[Checkout], sandboxed: bool) -> Path:
        """Caches hold programs and settings, so what runs unconfined gets none that a confined run could write."""
        if (
            sandboxed
            and checkouts
            and checkouts[0].worktree
            and (own := self.own_caches(checkouts[0].worktree)).is_dir()
        ):
            return own.resolve()
        name = folder_name(checkouts[0].repository) if checkouts else "scratch"
        folder = self.home.caches / (name if sandboxed else f"unconfined/{name}")
        folder.mkdir(parents=True, exist_ok=True)
        return folder


def folder_name(repository: str) -> str:
    """A repository's name in Viva's home. Two repositories may share their last part."""
    return f"{Path(repository).name[:60]}-{hashlib.sha256(os.fsencode(repository)).hexdigest()[:6]}"
