"""The registries and proxies that the owner's settings name. The proxy asks the package managers for their defaults."""

import os
import re
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from viva_proxy.hosts import Host, hosts_in
from vivad.system.component import component
from vivad.system.environment import MIRRORS

_FRESH = 2.0  # seconds
_LONGEST = 1 << 20
# Under the home, or under a variable with its default.
_FILES = """.npmrc $NPM_CONFIG_USERCONFIG .yarnrc .yarnrc.yml .bunfig.toml .pip/pip.conf $PIP_CONFIG_FILE
    $UV_CONFIG_FILE .condarc .mambarc .gemrc .bundle/config .m2/settings.xml .sbt/repositories .nuget/NuGet/NuGet.Config
    $XDG_CONFIG_HOME/pip/pip.conf $XDG_CONFIG_HOME/uv/uv.toml $XDG_CONFIG_HOME/go/env $XDG_CONFIG_HOME/pnpm/rc
    $XDG_CONFIG_HOME/pypoetry/config.toml $XDG_CONFIG_HOME/pdm/config.toml $XDG_CONFIG_HOME/composer/config.json
    Library/Application?Support/pip/pip.conf Library/Application?Support/go/env
    $CARGO_HOME/config $CARGO_HOME/config.toml $CARGO_HOME/registry/index/*/config.json
    $GRADLE_USER_HOME/init.gradle $GRADLE_USER_HOME/init.gradle.kts $GRADLE_USER_HOME/init.d/*
    /etc/pip.conf /etc/uv/uv.toml /etc/npmrc"""
_DEFAULTS = {"XDG_CONFIG_HOME": ".config", "CARGO_HOME": ".cargo", "GRADLE_USER_HOME": ".gradle"}
_NO_SETTING = re.compile(r'(?s:<!--.*?-->|<settings\s.*?>)|(?m:^\s*(?:#|;|//).*)|"api":\s*"[^"]*"')
_PROXY = re.compile(r"""(?im)^\s*(?:https?[-_]?)?proxy["']?\s*[=: ]\s*["']?(\w+://[^\s"']+).*""")


class Named(NamedTuple):
    hosts: list[Host]
    proxies: list[str]  # URLs


@component
class Mirrors:
    environ: dict[str, str]

    def __post_init__(self) -> None:
        self._named, self._stale_at = Named([], []), 0.0

    def current(self) -> Named:
        if time.monotonic() >= self._stale_at:
            self._named, self._stale_at = named_by(self.environ), time.monotonic() + _FRESH
        return self._named


def named_by(environ: Mapping[str, str]) -> Named:
    home = Path(environ.get("HOME") or Path.home())
    paths = [path for pattern in _FILES.split() for path in _paths(pattern, home, environ)]
    text = "\n".join([*(environ.get(name, "") for name in MIRRORS), *map(_settings, paths)])
    # Cargo names an index's folder after its host.
    indexes = [path.parent.name.rpartition("-")[0] for path in paths if path.parent.parent.name == "index"]
    hosts = hosts_in(" ".join([_PROXY.sub("", text), *(f"https://{name}" for name in indexes)]))
    of_git = "\n".join(map(_settings, [home / ".gitconfig", *_paths("$XDG_CONFIG_HOME/git/config", home, environ)]))
    hosts += hosts_in(" ".join(re.findall(r'(?m)^\s*\[url "([^"]+)"\]', of_git)))  # what `insteadOf` leads to
    # Maven's stock settings block plain HTTP with a mirror at 0.0.0.0, which would open this machine's port 80.
    hosts = [host for host in hosts if not (host.address and host.address.is_unspecified and host.port == 80)]
    return Named(hosts, _PROXY.findall(f"{of_git}\n{text}"))


def _paths(pattern: str, home: Path, environ: Mapping[str, str]) -> list[Path]:
    if pattern.startswith("$"):
        name, _, pattern = pattern[1:].partition("/")
        if not (start := environ.get(name) or _DEFAULTS.get(name)):
            return []
        home /= start
    return list(home.glob(pattern)) if "*" in pattern else [home / pattern.replace("?", " ")]


def _settings(path: Path) -> str:
    if os.path.isfile(path):
        with suppress(OSError), open(path, encoding="utf-8-sig", errors="replace") as file:
            return _NO_SETTING.sub("", file.read(_LONGEST))
    return ""
