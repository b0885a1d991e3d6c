"""What every confined run gets of the owner's machine. It is worked out again only when one of its sources changes."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from viva_supervisor.platform import Platform
from viva_supervisor.rules import Access, Rule
from vivad.agents.catalog.records import Catalog
from vivad.agents.workers.owner import private_rules
from vivad.sandbox import tool_settings, toolchains
from vivad.sandbox.system import system_rules

NAMED = [*toolchains.NAMED, *tool_settings.NAMED, "XDG_CACHE_HOME", "AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE"]
# These lead into the owner's home. A run's own has its settings at the usual places.
LEFT_OUT = frozenset({"XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_STATE_HOME", "PIP_CONFIG_FILE", "UV_CONFIG_FILE"})


class Surroundings(NamedTuple):
    catalog: Catalog
    rules: list[Rule]
    env: dict[str, str]
    files: dict[str, str]  # for the run's home
    stamps: dict[str, int | None]

    def is_current(self, catalog: Catalog) -> bool:
        return catalog is self.catalog and all(_stamp(path) == stamp for path, stamp in self.stamps.items())


def survey(home: Path, environ: Mapping[str, str], catalog: Catalog, platform: Platform) -> Surroundings:
    tools, settings = toolchains.find_toolchains(home, environ), tool_settings.find_settings(home, environ)
    rules = [*system_rules(platform), Rule(home, "private"), *tools.rules]
    rules += [Rule(path, "read") for path in settings.certificates]
    # The CLIs' folders and the engines' keys may lie in a place that is shown.
    rules += private_rules(catalog.workers.values(), environ, catalog.engines.values())
    stamps = {str(path): _stamp(str(path)) for path in (*tools.sources, *settings.sources)}
    return Surroundings(catalog, rules, tools.env, settings.files, stamps)


def opening(path: Path, access: Access, home: Path) -> list[Rule]:
    """Rules that open a path. Of the home itself, the entries in which programs keep their state stay closed."""
    if os.path.realpath(path) != os.path.realpath(home):
        return [Rule(path, access)]
    entries = {entry: entry.name.startswith(".") or entry.name in ("Library", "snap") for entry in home.iterdir()}
    if access == "read":  # so that the run keeps a home of its own
        return [Rule(entry, "read") for entry, is_state in entries.items() if not is_state]
    return [Rule(path, access), *(Rule(entry, "hide") for entry, is_state in entries.items() if is_state)]


def _stamp(path: str) -> int | None:
    try:
        return os.stat(path).st_ctime_ns if os.access(path, os.F_OK) else None  # most are missing, and raising is slow
    except OSError:
        return None
