"""What a run, or a command on its behalf, may see and do."""

import hashlib
import os
from pathlib import Path

from msgspec import Struct

from viva_supervisor import Job, Rule, sandbox_problem
from vivad.agents.catalog.files import Catalogs
from vivad.agents.members import sandboxed as wants_sandbox
from vivad.agents.workers.owner import private_rules
from vivad.git.access import access, access_without_repository
from vivad.model.errors import VivaError
from vivad.model.home import Home
from vivad.model.options import RunOptions
from vivad.model.work import Checkout, WorkLocation
from vivad.sandbox.environment import allowed, caches
from vivad.sandbox.passed import PassedValues
from vivad.sandbox.policy import owner_rules
from vivad.sandbox.programs import own_rules, program_rules
from vivad.store.store import Store
from vivad.system.component import component


class SandboxSpec(Struct):
    cwd: Path
    env: dict[str, str]
    rules: list[Rule]
    sockets: list[Path]
    sandboxed: bool

    def job(self, folder: Path, argv: list[str], stdin: Path | None, output_limit: int) -> Job:
        rules = self.rules if self.sandboxed else None
        return Job(folder, argv, self.env, self.cwd, stdin, rules, output_limit, self.sockets)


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
    ) -> SandboxSpec:
        """`files` is a folder that the process can read and not write."""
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
        sockets = [Path(path) for path in options.allow_socket]
        return SandboxSpec(Path(location.path), caches(cache) | env | {"PWD": location.path}, rules, sockets, sandboxed)

    async def require(self, options: RunOptions) -> None:
        if wants_sandbox(self.store, options) and (problem := await sandbox_problem()):
            cause, remedy = problem
            hint = f"{remedy} Or run unconfined: `vivactl config set sandbox off`."
            raise VivaError("UNAVAILABLE", f"no sandbox works here: {cause}", hint)

    def own_caches(self, worktree: str) -> Path:
        """Where this exists, it stands in for the repository's caches. `places.setup` says why."""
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
