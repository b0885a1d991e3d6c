"""Makes the order for a run or a check: what another machine needs of it, with the paths that it has there."""

import re
from collections.abc import Iterator
from contextlib import AbstractAsyncContextManager
from pathlib import Path

from msgspec.structs import replace

from vivad.git.bases import merge_refs
from vivad.git.config import read_config
from vivad.git.git import commits_among, resolve
from vivad.git.hosts import remote_hosts
from vivad.git.inspection import View, inspect, inspect_owners
from vivad.git.layout import common_dir, read_line
from vivad.git.own_objects import own_objects
from vivad.git.owners_checkouts import owners_checkouts
from vivad.model.check import Check
from vivad.model.errors import VivaError
from vivad.model.execution import Execution
from vivad.model.home import Home
from vivad.model.hosts import hosts_of_setting
from vivad.model.moments import parse_duration
from vivad.model.settings import ALLOW_HOSTS, CHECK_TIMEOUT, GRACE, MAX_PROCESSES, MEMORY, OUTPUT_LIMIT, SETUP_TIMEOUT
from vivad.model.work import Checkout, Task
from vivad.pool.messages import PIECE, Agent, Limits, Order, Piece, Source
from vivad.pool.snapshots import snapshot_of
from vivad.pool.unsent import own_ignore_patterns
from vivad.runner.runner import OUTPUT, Launch
from vivad.runs.watchdog import time_limits
from vivad.sandbox.fences import Fences
from vivad.sandbox.spec import folder_name
from vivad.store.repositories import repository_at
from vivad.store.store import Store
from vivad.system.component import component
from vivad.worktrees.queries import was_written, worktree_at
from vivad.worktrees.setup import are_the_owners


def copy_of(root: str, repository: str) -> str:
    return f"{root}/repositories/{folder_name(repository)}"


def limits_of(store: Store, execution: Execution) -> Limits:
    settings, (timeout, stall) = store.settings, time_limits(store, execution.options)
    return Limits(
        timeout=timeout,
        stall=stall,
        grace=settings[GRACE],
        setup_timeout=parse_duration(settings[SETUP_TIMEOUT]),
        output=settings[OUTPUT_LIMIT] << 20,
        memory=settings[MEMORY],
        processes=settings[MAX_PROCESSES],
    )


class Paths:
    """The other machine has a folder that is laid out like this home. A checkout of the owner's is copied into it."""

    def __init__(self, home: Home, root: str, job: str, execution: Execution) -> None:
        self._root, self._job = root, job
        self._there = {str(home.path): root, str(home.attachments): f"{root}/runs/{job}/attachments"}
        for each in execution.checkouts:
            if not each.worktree:
                self._there[each.reads or each.repository] = f"{root}/worktrees/{folder_name(each.repository)}/{job}"
        longest_first = sorted(self._there, key=len, reverse=True)
        self._pattern = re.compile(rf"(?<![\w/.-])({'|'.join(map(re.escape, longest_first))})(?![\w-]|\.\w)", re.ASCII)

    def there(self, text: str | Path) -> str:
        return self._pattern.sub(lambda found: self._there[found[0]], str(text))

    def checkout(self, checkout: Checkout, source: Source) -> Checkout:
        return Checkout(
            copy_of(self._root, checkout.repository),
            self.there(checkout.worktree or checkout.reads or checkout.repository),
            checkout.branch or f"viva/{self._job}/work",
            checkout.base,
            source.snapshot.head,
        )


@component
class Orders:
    store: Store
    home: Home
    fences: Fences

    async def for_run(self, launch: Launch, root: str) -> tuple[Order, Iterator[Piece]]:
        """With its files: the brief, skills and attachments. Other tasks' worktrees are not sent."""
        execution = launch.execution
        paths = Paths(self.home, root, execution.id, execution)
        attached = [path for path in launch.readable if path.is_relative_to(self.home.attachments)]
        folders = [list(map(paths.there, each)) for each in (attached, launch.skills)]
        agent = Agent(
            paths.there(launch.brief),
            paths.there(launch.prompt),
            launch.resume,
            folders[0],
            folders[1],
            launch.max_cost,
        )
        order = await self._order(execution.id, execution, paths, agent, limits_of(self.store, execution))
        return order, _pieces([execution.files, *attached], {launch.brief, launch.prompt}, paths)

    async def for_check(self, check: Check, execution: Execution, root: str) -> Order:
        paths, timeout = Paths(self.home, root, check.id, execution), parse_duration(self.store.settings[CHECK_TIMEOUT])
        limits = replace(limits_of(self.store, execution), timeout=timeout)
        return await self._order(check.id, execution, paths, paths.there(check.command), limits)

    async def _order(self, id: str, execution: Execution, paths: Paths, work: Agent | str, limits: Limits) -> Order:
        sources = [await self._source(execution, each) for each in execution.checkouts]
        checkouts = list(map(paths.checkout, execution.checkouts, sources))
        location = replace(execution.work_location, path=paths.there(execution.work_location.path))
        if checkouts:
            location = replace(location, kind="worktree", branch=checkouts[0].branch)
        network = self.fences.choice(execution.checkouts, execution.options)
        spec = execution.spec.with_options(network=network, allow_host=await self._hosts(execution))
        spec = replace(spec, passed=None, context=(), round=None)
        there = replace(execution, work_location=location, checkouts=checkouts, spec=spec, evidence=[], summary=None)
        there.output_path = paths.there(self.home.runs / id / OUTPUT)
        there.variables = {name: paths.there(value) for name, value in execution.variables.items()}
        return Order(id, there, sources, work, limits)

    async def _hosts(self, execution: Execution) -> list[str]:
        hosts = [*execution.options.allow_host, *self.store[Task].get(execution.task_id).allow_host]
        hosts += hosts_of_setting(self.store.settings[ALLOW_HOSTS])
        for checkout in execution.checkouts:
            hosts += found.allow_host if (found := repository_at(self.store, checkout.repository)) else []
            if (await read_config(Path(checkout.repository))).remotes:
                hosts += map(str, await remote_hosts(Path(checkout.repository)))
        return list(dict.fromkeys(hosts))

    async def _source(self, execution: Execution, checkout: Checkout) -> Source:
        repository, settings = Path(checkout.repository), repository_at(self.store, checkout.repository)
        worktree = worktree_at(self.store, checkout.worktree) if checkout.worktree else None
        with own_objects(repository):
            async with await _view_of(checkout) as view:
                snapshot = await snapshot_of(view)
        base_ref = worktree.base_ref if worktree else None
        branches = await merge_refs(repository, base_ref)
        commits = [snapshot.commit, *branches.values(), *filter(None, [checkout.base])]
        if to_merge := execution.variables.get("VIVA_MERGE"):
            commits += await commits_among(repository, to_merge.split())
        aside = [str(it.commit) for it in worktree.candidate.elsewhere] if worktree and worktree.candidate else []
        strays = sorted(await commits_among(repository, aside)) if aside else []
        setup = settings.setup if settings and execution.writes else None
        owners = setup and worktree and not was_written(self.store, worktree)
        return Source(
            origin=checkout.repository,
            snapshot=snapshot,
            branches=branches,
            commits=list(dict.fromkeys([*commits, *strays])),
            identity=(await read_config(repository)).identity(),
            base_ref=base_ref,
            setup=setup,
            setup_env=settings.setup_env if settings else [],
            setup_hosts=settings.setup_hosts if settings else [],
            owners=bool(owners and await are_the_owners(execution.checkouts)),
            ignored=await own_ignore_patterns(repository),
            strays=strays,
        )


async def _view_of(checkout: Checkout) -> AbstractAsyncContextManager[View]:
    repository = Path(checkout.repository)
    if checkout.worktree and checkout.branch:
        return inspect(repository, Path(checkout.worktree), checkout.branch)
    path = Path(checkout.reads or repository)
    admin = next((each.admin for each in owners_checkouts(repository) if each.path == path), common_dir(repository))
    if (head := await resolve(repository, read_line(admin / "HEAD").removeprefix("ref: "))) is None:
        raise VivaError("INVALID", f"{path} has no commit to send", "Commit first, or give --on here.")
    return inspect_owners(repository, path, admin, head)


def _pieces(folders: list[Path], texts: set[Path], paths: Paths) -> Iterator[Piece]:
    for path in (path for folder in folders for path in folder.rglob("*") if path.is_file() and not path.is_symlink()):
        data = paths.there(path.read_bytes().decode()).encode() if path in texts else path.read_bytes()
        for offset in range(0, len(data) or 1, PIECE):
            yield Piece(paths.there(path), offset, data[offset : offset + PIECE], bool(path.stat().st_mode & 0o100))
