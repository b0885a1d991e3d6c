"""Whether a change to a file of dependencies changes any. Some such files also hold scripts and settings."""

import json
import re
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
_CHECKERS = re.compile(r"scripts|jest|mocha|ava|nyc|eslintConfig|tool\.(pytest|tox|mypy|pyright|ruff|pylint|coverage)")


def is_mixed(path: str) -> bool:
    return basename(path) in _PARSERS


def changes_dependencies(change: Change, contents: dict[str, bytes]) -> bool:
    return _differ(change, contents, _dependencies)


def changes_checkers(change: Change, contents: dict[str, bytes]) -> bool:
    return _differ(change, contents, _checkers)


def _differ(change: Change, contents: dict[str, bytes], part: Callable[[object], Iterator[tuple[str, object]]]) -> bool:
    parse = _PARSERS[basename(change.path)]
    try:
        tables = (parse(contents[id].decode("utf-8-sig")) if id else None for id in (change.before, change.new))
        before, after = (dict(part(table)) for table in tables)
    except (ValueError, RecursionError):
        return True
    return before != after


def _dependencies(table: object, prefix: str = "") -> Iterator[tuple[str, object]]:
    for key, value in table.items() if isinstance(table, dict) else ():
        if any(word in key.lower() for word in _KEYS):
            yield prefix + key, value
        else:
            yield from _dependencies(value, f"{prefix}{key}.")


def _checkers(table: object, prefix: str = "") -> Iterator[tuple[str, object]]:
    for key, value in table.items() if isinstance(table, dict) else ():
        if _CHECKERS.fullmatch(prefix + key):
            yield prefix + key, value
        elif key == "tool":
            yield from _checkers(value, "tool.")
