"""What a run, or a command on its behalf, may see and do."""

import hashlib
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from types import MappingProxyType

from viva_supervisor import Job, Rule, sandbox_problem
from viva_supervisor.own_home import OwnHome
from viva_supervisor.platform import Platform
from viva_supervisor.rules import Access
from vivad.agents.catalog.files import Catalogs
from vivad.agents.members import sandboxed as wants_sandbox
from vivad.git.access import access, access_without_repository
from vivad.model.allowed import SandboxView
from vivad.model.errors import VivaError
from vivad.model.home import Home
from vivad.model.options import RunOptions
from vivad.model.settings import NETWORK, SANDBOX_PROFILE
from vivad.model.work import Checkout, WorkLocation
from vivad.sandbox.checkouts import ignored_rules, link_sibling, sibling_rules
from vivad.sandbox.fences import NO_NEEDS, Fences, Needs
from vivad.sandbox.passed import PassedValues
from vivad.sandbox.reach import Reach
from vivad.sandbox.surroundings import LEFT_OUT, Surroundings, opening, survey
from vivad.sandbox.tool_settings import CARGO, behind_proxy
from vivad.store.repositories import repository_at
from vivad.store.store import Store
from vivad.system.component import component
from vivad.system.environment import allowed, caches, installs
from vivad.system.program_files import own_rules, program_rules


@dataclass(frozen=True)
class SandboxSpec:
    """Made by `Sandboxes.spec_for` alone."""

    cwd: Path
    env: Mapping[str, str] = field(repr=False)
    rules: tuple[Rule, ...]  # what it may read and write
    sockets: tuple[Path, ...]
    sandboxed: bool
    home: OwnHome | None
    reach: Reach | None  # None: this machine's own network
    platform: Platform
    small_profile: bool

    def job(self, folder: Path, argv: list[str], stdin: Path | None, output_limit: int) -> Job:
        rules = list(self.rules) if self.sandboxed else None
        fence = self.reach.fence(folder) if self.reach else None
        return Job(
            folder,
            argv,
            dict(self.env),
            self.cwd,
            stdin,
            rules,
            output_limit,
            list(self.sockets),
            self.home,
            fence,
            self.platform,
            self.small_profile,
        )

    def view(self) -> SandboxView:
        paths = {str(rule.path): _as_shown(rule) for rule in self.rules if self.sandboxed}
        settings = sorted(self.home.files) if self.home else []
        network, hosts = (self.reach.choice, self.reach.hosts) if self.reach else ("host", [])
        return SandboxView(
            self.sandboxed,
            str(self.cwd),
            paths,
            list(map(str, self.sockets)),
            sorted(self.env),
            settings,
            network,
            hosts,
        )


@component
class Sandboxes:
    store: Store
    home: Home
    environ: dict[str, str]
    catalogs: Catalogs
    fences: Fences
    passed_values: PassedValues
    platform: Platform

    def __post_init__(self) -> None:
        self._surroundings: Surroundings | None = None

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
        needs: Needs = NO_NEEDS,
        cache: Path | None = None,
    ) -> SandboxSpec:
        """`files` is a folder that the process can read and not write. `extra_rules` and `variables` go on top."""
        if sandboxed:  # asked again, since work may have waited in the queue or come from a schedule
            await self.require(options)
        env, owner_home = allowed(self.environ), Path.home()
        env.setdefault("PATH", os.defpath)
        cache = cache or self._cache_folder(checkouts, sandboxed)
        # Where each repository's files are, if not in the owner's checkout. The integration's is no linked worktree.
        apart = {each.repository: Path(each.worktree) for each in checkouts if each.worktree}
        if checkouts and location.kind == "worktree":
            apart[checkouts[0].repository] = Path(location.path)
        repositories = {each.repository: apart.get(each.repository) for each in checkouts}
        rules: list[Rule] = []
        settings: dict[str, str] = {}
        if sandboxed:
            around = self._surveyed(owner_home)
            reads = {each.repository: each.reads for each in checkouts if each.reads}
            rules += [*around.rules, *await self._readable(repositories, reads, options, owner_home)]
            settings |= around.files
            env = installs(cache) | {name: env[name] for name in env.keys() - LEFT_OUT} | around.env
            if self.platform.macos:  # Rust's programs would else ask the Keychain for the roots, which is closed
                env.setdefault("SSL_CERT_FILE", "/etc/ssl/cert.pem")
            env["MISE_TRUSTED_CONFIG_PATHS"] = "/"  # what its settings start is confined too
            if self.platform.mounts:  # No hard link crosses a mount, and uv would warn of that in every run.
                env["UV_LINK_MODE"] = "copy"
        else:
            for path, folder in apart.items():
                for sibling in found.sibling if (found := repository_at(self.store, path)) else ():
                    link_sibling(Path(sibling), Path(path), folder)
        env |= self.passed_values.read(passed)
        rules += [*program_rules(program, env["PATH"]), *own_rules(), Rule(files, "read"), Rule(cache, "write")]
        write = location.mode == "write"
        fenced = sandboxed and self.fences.choice(checkouts, options) != "host"
        if not checkouts:
            git = await access_without_repository(files, fenced)
            rules += [*git.rules, Rule(Path(location.path), "write" if write else "read")]
            env |= git.env
        for checkout in reversed(checkouts):  # the first is where the run starts, so its settings go on top
            worktree = Path(checkout.worktree) if checkout.worktree else None
            git = await access(
                Path(checkout.repository),
                worktree,
                checkout.branch,
                write,
                files,
                options.allow_write,
                fenced,
                self.platform.mounts,
            )
            rules += git.rules
            env |= git.env
        rules += [rule for path in options.allow_write for rule in opening(Path(path), "write", owner_home)]
        rules.append(Rule(self.home.path, "hide"))  # last, since the owner may keep that very folder in git
        env = {**caches(cache), **env, "PWD": str(location.cwd), **variables}
        if first_on_path:
            env["PATH"] = f"{first_on_path}{os.pathsep}{env['PATH']}"
        if reach := await self.fences.reach_for(checkouts, options, env, needs) if sandboxed else None:
            env, rules = reach.environment(env), rules + reach.rules
            settings = behind_proxy(settings, reach.policy.port, reach.policy.password)
        home = OwnHome(owner_home, settings | {".gitconfig": git.gitconfig}) if sandboxed else None
        sockets = tuple(map(Path, options.allow_socket))
        return SandboxSpec(
            location.cwd,
            MappingProxyType(env),
            (*rules, *extra_rules),
            sockets,
            sandboxed,
            home,
            reach,
            self.platform,
            self.small_profile,
        )

    @property
    def small_profile(self) -> bool:
        return self.platform.macos and self.store.settings[SANDBOX_PROFILE] == "small"

    @property
    def name(self) -> str:
        return f"{self.platform.sandbox}{'-small' if self.small_profile else ''}"

    async def problem(self) -> tuple[str, str] | None:
        return await sandbox_problem(self.platform, self.small_profile, self.store.settings[NETWORK] != "host")

    async def require(self, options: RunOptions) -> None:
        if wants_sandbox(self.store, options) and (problem := await self.problem()):
            cause, remedy = problem
            hint = f"{remedy} Or run unconfined: `vivactl config set sandbox off`."
            raise VivaError("UNAVAILABLE", f"no sandbox works here: {cause}", hint)

    def shows(self, path: Path) -> bool:
        """Whether every confined run can read it."""
        around = [
            rule for rule in self._surveyed(Path.home()).rules if path.is_relative_to(os.path.realpath(rule.path))
        ]
        innermost = max(reversed(around), key=lambda rule: len(rule.path.parts), default=None)
        return bool(innermost and innermost.access in ("read", "write") and not innermost.source)

    def _surveyed(self, owner_home: Path) -> Surroundings:
        catalog = self.catalogs.current()
        if not (self._surroundings and self._surroundings.is_current(catalog)):
            found = survey(owner_home, self.environ, catalog, self.platform)
            # A run's CARGO_HOME is among its caches. Cargo also looks in every folder above the one that it works in.
            cargo = self.home.path / CARGO
            if (text := found.files.pop(CARGO, None)) is None:
                cargo.unlink(missing_ok=True)
            else:
                cargo.parent.mkdir(exist_ok=True)
                cargo.write_text(text, "utf-8")
                found.rules.append(Rule(cargo.parent, "read"))
            self._surroundings = found
        return self._surroundings

    async def _readable(
        self, repositories: dict[str, Path | None], reads: dict[str, str], options: RunOptions, home: Path
    ) -> list[Rule]:
        """The owner's checkouts, and what the owner has opened for this run or for its repositories."""
        known = [found for path in repositories if (found := repository_at(self.store, path))]
        named = dict.fromkeys([*options.allow_read, *(path for each in known for path in each.allow_read)])
        opened = [Path(path) for path in (*named, *options.allow_write)]
        rules = []
        for each in known:
            for sibling in filter(os.path.isdir, each.sibling):
                rules += await sibling_rules(Path(sibling), Path(each.path), repositories[each.path], opened)
        for name, worktree in repositories.items():
            path = Path(reads.get(name, name))
            if not worktree or any(map(path.is_relative_to, opened)):
                rules += [*opening(path, "read", home), *await ignored_rules(path, opened)]
            elif path != home.resolve() and not any(name in each.sibling for each in known):
                rules.append(Rule(path, "hide"))
        return rules + [rule for path in named for rule in opening(Path(path), "read", home)]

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


def _as_shown(rule: Rule) -> Access:
    """What is written to a folder that stands in for a path does not reach that path."""
    return "private" if rule.source and rule.access == "write" else rule.access


def folder_name(repository: str) -> str:
    """A repository's name in Viva's home. Two repositories may share their last part."""
    return f"{Path(repository).name[:60]}-{hashlib.sha256(os.fsencode(repository)).hexdigest()[:6]}"
