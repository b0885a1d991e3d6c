"""What a worker is asked to do, and the process that does it."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from msgspec import Struct

from viva_supervisor.platform import NATIVE, Platform
from viva_supervisor.rules import Rule
from vivad.agents.catalog.records import Engine, Worker
from vivad.model.team import Mode

_PLACEHOLDER = re.compile(r"\{(\w+)\}")


def cli_home(files: Path) -> Path:
    """Holds the CLI's folders for one run alone."""
    return files / "cli"


class Order(Struct, frozen=True, kw_only=True):
    worker: Worker
    engine: Engine
    mode: Mode
    sandboxed: bool
    cwd: Path
    prompt_file: Path
    state: Path  # this member's lasting folder for this tool; a run may write only in its subfolders
    files: Path  # this run's folder, which holds nothing that a run wrote
    logins: Path  # where the runs of all members share the owner's logins
    environ: Mapping[str, str]  # the daemon's
    resume: str | None = None
    interactive: bool = False
    mcp: list[str] | None = None
    skills: Sequence[Path] = ()
    max_cost: float | None = None  # USD, for a CLI that can stop itself
    platform: Platform = NATIVE

    @property
    def home(self) -> Path:
        return cli_home(self.files)

    def fill(self, template: Any, **more: str) -> Any:
        """Replace the placeholders in catalog data. Other braces stay as they are."""
        command, *args = self.mcp or [""]
        paths = {"cwd": self.cwd, "prompt_file": self.prompt_file, "state": self.state, "home": self.home}
        words = {name: str(path) for name, path in paths.items()}
        return _fill(template, {**words, "session": self.resume or "", "mcp_command": command, **more}, args)


class Invocation(Struct, frozen=True):
    argv: list[str]
    env: dict[str, str]
    stdin: Path | None
    rules: list[Rule]
    secrets: list[str]


def _fill(template: Any, words: dict[str, str], mcp_args: list[str]) -> Any:
    if isinstance(template, dict):
        return {_fill(key, words, mcp_args): _fill(value, words, mcp_args) for key, value in template.items()}
    if isinstance(template, list):
        parts = (mcp_args if item == "{mcp_args}" else [_fill(item, words, mcp_args)] for item in template)
        return [item for part in parts for item in part]
    if isinstance(template, str):
        return _PLACEHOLDER.sub(lambda match: words.get(match[1], match[0]), template)
    return template
