"""What the daemon asks of the client."""

import json
import sys

import msgspec
from msgspec import Struct


class Turn(Struct, frozen=True, kw_only=True):
    prompt_file: str
    cwd: str
    session: str | None = None  # to resume
    model: str | None = None  # to choose through the protocol
    mcp: list[str] | None = None
    may_write: bool = True  # false where nothing but the client's refusals keeps the run read-only
    errors_as_answers: bool = False
    failed_answers: list[str] = []
    error_log: str | None = None

    def command(self, agent: list[str]) -> list[str]:
        # Isolated, since PYTHONPATH and the like are meant for the agent and its work.
        return [sys.executable, "-EP", "-m", "vivad.agents.acp", json.dumps(msgspec.to_builtins(self)), *agent]
