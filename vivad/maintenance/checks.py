"""What `vivactl doctor` checks of the machine, as the daemon sees it."""

import asyncio
import os
import shutil
from collections.abc import Collection, Iterator, Mapping
from typing import Literal

import humanize

from vivad.agents.catalog.files import Catalogs
from vivad.agents.catalog.probe import Probe, probe
from vivad.agents.catalog.records import Catalog, Worker
from vivad.git.git import is_recent_enough
from vivad.maintenance.environment import drift
from vivad.model.errors import VivaError
from vivad.model.home import Home
from vivad.model.language import english
from vivad.protocol.setup import Finding

LOW_DISK = 2 << 30
_OPTIONAL = {"gh": "GitHub issues and pull requests", "tmux": "interactive runs"}


async def examine(
    home: Home,
    catalogs: Catalogs,
    environ: Mapping[str, str],
    shell: Mapping[str, str],
    used: Collection[str],
    min_free_mb: int,
    sandbox: Finding,
) -> list[Finding]:
    """`shell` is the environment of the owner's shell, and `used` names the workers that members run on."""
    catalog = catalogs.current()
    workers = list(catalog.workers.values())
    git, *probes = await asyncio.gather(
        *(probe(worker, environ) for worker in (Worker("git", "git", probe=["--version"]), *workers))
    )
    take_path = f"`vivactl {'autostart enable' if home.environment.exists() else 'daemon restart'}`"
    problem = catalogs.problem
    return [
        sandbox,
        _git(git),
        Finding("catalogs", "problem", problem.message, problem.hint) if problem else _catalogs(catalog),
        *_workers(list(zip(workers, probes, strict=True)), used, shell.get("PATH", ""), take_path),
        *_optional_programs(environ.get("PATH")),
        _disk(home, min_free_mb << 20),
        *([_drift(home, shell, catalog)] if home.environment.exists() else []),
    ]


def sandbox_finding(name: str, problem: tuple[str, str] | None) -> Finding:
    return Finding("sandbox", "problem", *problem) if problem else Finding("sandbox", "ok", f"{name} works.")


def _git(git: Probe) -> Finding:
    if is_recent_enough(git.version or ""):
        return Finding("git", "ok", f"{git.version} at {git.path}")
    detail = (
        (git.problem or english(f"{git.version} is too old."))
        if git.path
        else english("It is not on the daemon's PATH.")
    )
    return Finding("git", "problem", detail, english("Install git 2.39 or later."))


def _catalogs(catalog: Catalog) -> Finding:
    counts = f"{len(catalog.roles)} roles, {len(catalog.engines)} engines and {len(catalog.workers)} workers."
    return Finding("catalogs", "ok", counts)


def _workers(
    probed: list[tuple[Worker, Probe]], used: Collection[str], shell_path: str, take_path: str
) -> Iterator[Finding]:
    for worker, found in probed:
        status: Literal["problem", "warning"] = "problem" if worker.name in used else "warning"
        if not found.problem:
            yield Finding(worker.name, "ok", f"{found.version} at {found.path}" if found.version else str(found.path))
        elif found.path:
            yield Finding(
                worker.name, status, found.problem, english("Install it again, and check that it starts in a shell.")
            )
        elif own := shutil.which(worker.command, path=shell_path):
            detail = english(f"This shell finds {own}, but the daemon's PATH lacks it.")
            yield Finding(worker.name, status, detail, english(f"Run {take_path} in this shell."))
        elif worker.name in used:
            fix = english(
                f"Install it, or give its full path as `command` in config/workers.json. Then run {take_path}."
            )
            yield Finding(worker.name, status, found.problem, fix)
        else:
            yield Finding(worker.name, "note", "Not installed, and no member needs it.")
    if not any(found.path for worker, found in probed if worker.prompt == "brief"):
        fix = english(
            "Install one, such as `npm install -g @anthropic-ai/claude-code`, log in, and run `vivactl init`."
        )
        detail = english("The daemon finds no agent CLI, so only shell commands can run.")
        yield Finding("agents", "warning", detail, fix)


def _optional_programs(path: str | None) -> Iterator[Finding]:
    for name, purpose in _OPTIONAL.items():
        if found := shutil.which(name, path=path):
            yield Finding(name, "ok", found)
        else:
            yield Finding(name, "note", f"Not installed. Only {purpose} need it.")


def _disk(home: Home, least: int) -> Finding:
    free = shutil.disk_usage(next(filter(os.path.exists, (home.path, *home.path.parents)))).free
    detail = english(f"{humanize.naturalsize(free, binary=True)} free for {home.path}.")
    if free >= max(LOW_DISK, least):
        return Finding("disk", "ok", detail)
    fix = english(
        f"Free some space: `vivactl worktree clean` removes finished worktrees, and {home.caches} may be deleted."
    )
    return Finding("disk", "problem" if free < least else "warning", detail, fix)


def _drift(home: Home, shell: Mapping[str, str], catalog: Catalog) -> Finding:
    try:
        names = drift(home, shell, catalog)
    except VivaError as error:
        return Finding("environment", "problem", error.message, error.hint)
    if not names:
        return Finding("environment", "ok", "What autostart saved matches this shell.")
    detail = english(f"This shell has drifted from what autostart saved, in {', '.join(names)}.")
    return Finding(
        "environment", "warning", detail, english("If this shell is right, run `vivactl autostart enable` in it.")
    )
