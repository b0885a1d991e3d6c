"""Whether a change to a file of dependencies changes any. Some such files also hold scripts and settings."""

import json
import tomllib
from collections.abc import Callable, Iterator
from posixpath import basename
from typing import Any

from vivad.worktrees.flags.changes import Change

_PARSERS: dict[str, Callable[[str], Any]] = {
    "package.json": json.loads,
    "pyproject.toml": tomllib.loads,
    "Cargo.toml": tomllib.loads,
}
_KEYS = ("dependenc", "requires", "overrides", "resolutions", "sources", "patch", "index")


def is_mixed(path: str) -> bool:
    return basename(path) in _PARSERS


def changes_dependencies(change: Change, contents: dict[str, bytes]) -> bool:
    parse = _PARSERS[basename(change.path)]
    try:
        tables = (parse(contents[id].decode("utf-8-sig")) if id else None for id in (change.before, change.new))
        before, after = (dict(_dependencies(table, "")) for table in tables)
    except (ValueError, RecursionError):
        return True
    return before != after


def _dependencies(table: object, prefix: str) -> Iterator[tuple[str, object]]:
    for key, value in table.items() if isinstance(table, dict) else ():
        if any(word in key.lower() for word in _KEYS):
            yield prefix + key, value
        else:
            yield from _dependencies(value, f"{prefix}{key}.")
