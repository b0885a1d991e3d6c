"""What a worker is asked to do, and the process that does it."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from msgspec import Struct

from viva_supervisor.rules import Rule
from vivad.catalog.records import Engine, Mode, Worker

_PLACEHOLDER = re.compile(r"\{(\w+)\}")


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

    @property
    def home(self) -> Path:
        """Holds the CLI's folders for this run alone."""
        return self.files / "cli"

    def fill(self, template: Any) -> Any:
        """Replace the placeholders in catalog data. Other braces stay as they are."""
        if isinstance(template, dict):
            return {self.fill(key): self.fill(value) for key, value in template.items()}
        if isinstance(template, list):
            mcp_args = (self.mcp or [])[1:]
            return [part for item in template for part in (mcp_args if item == "{mcp_args}" else [self.fill(item)])]
        if isinstance(template, str):
            return _PLACEHOLDER.sub(lambda match: str(self._values().get(match[1], match[0])), template)
        return template

    def _values(self) -> dict[str, object]:
        return {
            "cwd": self.cwd,
            "prompt_file": self.prompt_file,
            "state": self.state,
            "home": self.home,
            "session": self.resume,
            "mcp_command": self.mcp and self.mcp[0],
        }


class Invocation(Struct, frozen=True):
    argv: list[str]
    env: dict[str, str]
    stdin: Path | None
    rules: list[Rule]
    secrets: list[str]
