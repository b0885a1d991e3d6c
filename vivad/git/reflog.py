"""Where a worktree's HEAD has been. A run can write this log, so it serves for notes and never for trust."""

import os
import re
from pathlib import Path
from typing import NamedTuple

from vivad.git.layout import read_line

_LIMIT = 1 << 20


class Move(NamedTuple):
    old: str
    new: str
    message: str


def moves_of(admin: Path) -> list[Move]:
    """Oldest first."""
    log = read_line(admin / "logs/HEAD", _LIMIT)
    return [Move(*found) for found in re.findall(r"(?m)^([0-9a-f]{40,64}) ([0-9a-f]{40,64}) .*?\t(.*)$", log)]


def committed_on(admin: Path, since: str) -> set[str] | None:
    """The parents of what `git commit` has made since HEAD was at `since`. None if there is no log."""
    if not os.path.exists(admin / "logs/HEAD"):
        return None
    moves = moves_of(admin)
    first = next((number for number, move in enumerate(moves) if move.old == since), 0)
    return {move.old for move in moves[first:] if move.message.startswith("commit")}


def left_behind(admin: Path, branch: str) -> list[str]:
    """Commits that were made off the branch, and then switched away from. An amend or a reset is no such thing."""
    found, made = [], False
    for move in moves_of(admin):
        if move.message.startswith("checkout: "):
            if made and not move.message.startswith(f"checkout: moving from {branch} to "):
                found.append(move.old)
            made = False
        elif not move.message.startswith("reset: "):
            made = True
    return found
