"""What a confined job may reach, as one value, and how the job is told."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from viva_proxy.hosts import parse_host
from viva_proxy.policy import FORBIDDEN_PORTS, Policy, recorded
from viva_supervisor import Rule
from viva_supervisor.job import Fence
from viva_supervisor.platform import Platform
from vivad.git.git import config_parameters
from vivad.model.options import NetworkChoice
from vivad.protocol.loopback import free_port
from vivad.sandbox.proxy import ProxyProcess

_OWN_PORT = 32_128  # above the ports that runs are given, and below those that the system hands out
_LOOPBACK = "localhost,127.0.0.1,::1,0.0.0.0"
_PROXY_VARIABLES = """HTTP_PROXY HTTPS_PROXY ALL_PROXY http_proxy https_proxy all_proxy
    npm_config_proxy npm_config_https_proxy YARN_HTTP_PROXY YARN_HTTPS_PROXY CARGO_HTTP_PROXY"""
# These look names up for whoever asks, and a name can carry data out.
_RESOLVERS = [Path("/run/systemd/resolve"), Path("/run/nscd"), Path("/run/avahi-daemon")]


class ProxyAddress(NamedTuple):
    """Where a job finds the proxy."""

    port: int
    password: str | None = None

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self.port}"


def new_address(platform: Platform) -> ProxyAddress:
    """Under Seatbelt all share one loopback, so each job needs a port and a password of its own."""
    if not platform.macos:
        return ProxyAddress(_OWN_PORT)
    return ProxyAddress(free_port(), os.urandom(16).hex())


@dataclass(frozen=True)
class Reach:
    """Made by `Fences.reach_for` alone."""

    policy: Policy = field(repr=False)
    proxy: ProxyProcess = field(repr=False)

    @property
    def choice(self) -> NetworkChoice:
        return "public" if self.policy.public else "listed"

    @property
    def hosts(self) -> list[str]:
        return sorted({*map(str, self.policy.named), *map(str, self.policy.listed)})

    @property
    def rules(self) -> list[Rule]:
        return [Rule(path, "hide") for path in _RESOLVERS if os.access(path, os.F_OK)]

    def fence(self, folder: Path) -> Fence:
        self.proxy.require()
        policy = replace(self.policy, folder=str(folder))
        ports = [policy.port, *policy.served, *(host.port for host in policy.local if host.port)]
        forbidden = recorded(self.proxy.folder, FORBIDDEN_PORTS)
        return Fence(self.proxy.folder, msgspec.json.encode(policy), [it for it in ports if str(it) not in forbidden])

    def environment(self, env: Mapping[str, str]) -> dict[str, str]:
        """`env`, with the proxy in the place of the owner's."""
        port, password = self.policy.port, self.policy.password
        url = f"http://{f'viva:{password}@' if password else ''}127.0.0.1:{port}"
        java = {"proxyHost": "127.0.0.1", "proxyPort": port}
        java |= {"proxyUser": "viva", "proxyPassword": password} if password else {}
        options = [f"-D{scheme}.{name}={value}" for scheme in ("http", "https") for name, value in java.items()]
        options += ["-Djdk.http.auth.tunneling.disabledSchemes="] if password else []
        options += ["-Daether.connector.http.useSystemProperties=true", env.get("JAVA_TOOL_OPTIONS", "")]
        kept = {name: value for name, value in env.items() if name.lower() != "ftp_proxy"}
        kept |= dict.fromkeys(_PROXY_VARIABLES.split(), url) | {"NO_PROXY": _LOOPBACK, "no_proxy": _LOOPBACK}
        of_git = config_parameters({"http.proxy": url})  # the owner's own setting would win over the variables
        kept["GIT_CONFIG_PARAMETERS"] = f"{env.get('GIT_CONFIG_PARAMETERS', '')} {of_git}".strip()
        return kept | {"NODE_USE_ENV_PROXY": "1", "JAVA_TOOL_OPTIONS": " ".join(options).strip()}


def upstream_of(env: Mapping[str, str], others: list[str]) -> dict[str, str]:
    """The owner's proxies: those of the environment, or else the first that some tool's settings name."""
    given = {
        name: env.get(f"{name}_proxy") or env.get(f"{name.upper()}_PROXY") for name in ("http", "https", "all", "no")
    }
    if others and not (given["https"] or given["all"]):
        given["all"] = others[0]
    return {name: value for name, value in given.items() if value}


def loopback_ports(urls: list[str]) -> list[int]:
    hosts = (parse_host(url.partition("://")[2].rpartition("@")[2].rstrip("/")) for url in urls)
    return sorted({host.port for host in hosts if host and host.port and host.is_loopback})
