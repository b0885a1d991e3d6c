"""Gathers the hosts that a job may reach."""

import time
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from viva_proxy.hosts import Host, parse_list
from viva_proxy.policy import Policy
from viva_supervisor.platform import Platform
from vivad.agents.workers.service import Service, shipped_hosts
from vivad.git.hosts import locked_hosts, remote_hosts
from vivad.model.hosts import hosts_of_setting
from vivad.model.options import NetworkChoice, RunOptions
from vivad.model.places import Repository
from vivad.model.settings import ALLOW_HOSTS, NETWORK
from vivad.model.work import Checkout, Task
from vivad.sandbox.mirrors import Mirrors
from vivad.sandbox.proxy import ProxyProcess
from vivad.sandbox.reach import ProxyAddress, Reach, loopback_ports, new_address, upstream_of
from vivad.store.repositories import repository_at
from vivad.store.store import Store
from vivad.system.component import component

_FRESH = 10.0  # seconds for which git's answers stand
_NARROWEST_FIRST: list[NetworkChoice] = ["listed", "public", "host"]


class Needs(NamedTuple):
    """What one job needs beyond the hosts of its repositories."""

    service: Service = Service()
    address: ProxyAddress | None = None  # where its CLI has been told one already
    public: bool = False


NO_NEEDS = Needs()


@component
class Fences:
    """A listed host comes from one of these. Only the first four may lead to a private address.

    - What you allowed.
    - For the agent's run, the engine's own address: its `endpoint`, `hosts`, `env` and `args`, and the URLs in the
      CLI's settings.
    - The repository's remotes.
    - Registries and mirrors: your package managers' settings and variables, what npm, pip, Go, gem, conda, Composer and
      NuGet answer, and the default repositories in your Maven's and Gradle's own files.
    - For the agent's run, the worker's `services`, and Bedrock or Vertex in the regions that the engine is set to.
    - The group `documentation`.
    - Lock files in the base commit, or in your checkout's `HEAD` if the base holds a member's work.
    - What setup used. On a commit of your own, setup may reach any public host. `repo show` lists those as
      `setup-hosts`, and `repo set --unset setup-hosts` forgets them.
    """

    store: Store
    mirrors: Mirrors
    proxy: ProxyProcess
    platform: Platform

    def __post_init__(self) -> None:
        self._of_git: dict[tuple[str, str], tuple[float, list[Host], list[Host]]] = {}

    def choice(self, checkouts: list[Checkout], options: RunOptions) -> NetworkChoice:
        """The run's own, or else the widest of its repositories', or else the setting."""
        chosen = [each.network for each in self._registered(checkouts) if each.network]
        return options.network or max(chosen, key=_NARROWEST_FIRST.index, default=self.store.settings[NETWORK])

    async def reach_for(
        self, checkouts: list[Checkout], options: RunOptions, env: Mapping[str, str], needs: Needs
    ) -> Reach | None:
        """None: this machine's own network. `env` is the job's, and names its task, ports and the owner's proxy."""
        if (choice := self.choice(checkouts, options)) == "host":
            return None
        paths, service, mirrors = [each.repository for each in checkouts], needs.service, self.mirrors.current()
        repositories, task = self._registered(checkouts), self.store[Task].find_id(env.get("VIVA_TASK", ""))
        given = [*options.allow_host, *hosts_of_setting(self.store.settings[ALLOW_HOSTS])]
        given += [host for each in repositories for host in each.allow_host] + (task.allow_host if task else [])
        named = [*parse_list(given), *service.named, *mirrors.hosts]
        listed = [*service.listed, *shipped_hosts("documentation")]
        listed += parse_list([host for each in repositories for host in each.setup_hosts])
        for checkout in checkouts:
            remotes, locked = await self._ask_git(checkout.repository, checkout.base or "HEAD")
            named += remotes
            listed += locked
        address, proxies = needs.address or new_address(self.platform), [*service.proxies, *mirrors.proxies]
        policy = Policy(
            subjects=[*paths, task.id] if task else paths,
            port=address.port,
            password=address.password,
            named=list(dict.fromkeys(named)),
            listed=listed,
            public=needs.public or choice == "public",
            quiet=service.quiet,
            served=_ports(env),
            aliases=loopback_ports(proxies),
            upstream=upstream_of(env, proxies),
            key=service.key,
        )
        return Reach(policy, self.proxy)

    def _registered(self, checkouts: list[Checkout]) -> list[Repository]:
        return [found for each in checkouts if (found := repository_at(self.store, each.repository))]

    async def _ask_git(self, repository: str, commit: str) -> tuple[list[Host], list[Host]]:
        now = time.monotonic()
        self._of_git = {key: known for key, known in self._of_git.items() if now - known[0] < _FRESH}
        if not (known := self._of_git.get((repository, commit))):
            known = now, await remote_hosts(Path(repository)), await locked_hosts(Path(repository), commit)
            self._of_git[repository, commit] = known
        return known[1:]


def _ports(env: Mapping[str, str]) -> list[int]:
    first, last = env.get("VIVA_PORT", ""), env.get("VIVA_PORT_LAST", "")
    return list(range(int(first), int(last) + 1)) if first.isdecimal() and last.isdecimal() else []
