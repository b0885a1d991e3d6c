"""A setup and a check that a repository's lock files suggest. They are only shown: the owner decides what runs."""

import json
from collections.abc import Iterator
from pathlib import Path

from msgspec import Struct

_READ = 2**24
# The first that is there counts. Each has its setup, and how it runs a command or a script.
_PYTHON = {
    "uv.lock": ("uv sync --locked", "uv run"),
    "poetry.lock": ("poetry install", "poetry run"),
    "pdm.lock": ("pdm sync", "pdm run"),
    "Pipfile.lock": ("pipenv sync --dev", "pipenv run"),
}
_NODE = {
    "pnpm-lock.yaml": ("pnpm install --frozen-lockfile", "pnpm"),
    "yarn.lock": ("yarn install --frozen-lockfile", "yarn"),
    "bun.lock": ("bun install --frozen-lockfile", "bun run"),
    "bun.lockb": ("bun install --frozen-lockfile", "bun run"),
    "package-lock.json": ("npm ci", "npm"),
}
_OTHERS = {
    "Cargo.lock": ("cargo fetch --locked", "cargo test --locked"),
    "go.mod": ("go mod download", "go test ./..."),
    "Gemfile.lock": ("bundle install", "bundle exec rake"),
    "composer.lock": ("composer install", "vendor/bin/phpunit"),
    "mix.lock": ("mix deps.get", "mix test"),
    "Package.resolved": ("swift package resolve", "swift test"),
}


class Proposal(Struct):
    files: list[str]  # that it follows from
    setup: str
    check: str | None


def propose(root: Path) -> Proposal | None:
    found = list(_stacks(root))
    if not found:
        return None
    files, setups, checks = zip(*found, strict=True)
    return Proposal(list(files), " && ".join(setups), " && ".join(filter(None, checks)) or None)


def _stacks(root: Path) -> Iterator[tuple[str, str, str | None]]:
    if name := next((name for name in _PYTHON if (root / name).is_file()), None):
        setup, run = _PYTHON[name]
        pytest = '"pytest"' in _text(root / name)
        yield name, setup, f"{run} {'pytest' if pytest else 'python -m unittest'}"
    if name := next((name for name in _NODE if (root / name).is_file()), None):
        setup, run = _NODE[name]
        if "__metadata:" in _text(root / name)[:1000]:  # Yarn 2 and later
            setup = "yarn install --immutable"
        yield name, setup, f"{run} test" if _has_test_script(root) else None
    yield from ((name, *commands) for name, commands in _OTHERS.items() if (root / name).is_file())


def _has_test_script(root: Path) -> bool:
    try:
        return "no test specified" not in json.loads(_text(root / "package.json"))["scripts"]["test"]
    except (OSError, ValueError, KeyError, TypeError):
        return False


def _text(path: Path) -> str:
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        return file.read(_READ)
