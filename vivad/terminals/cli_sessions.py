"""Which session an interactive run had. It has no stream to say so, but its CLI keeps a transcript."""

import json
import re
import sqlite3
import stat
from contextlib import closing, suppress
from pathlib import Path

from vivad.model.execution import Execution
from vivad.model.record import seconds_of
from vivad.system.listing import files_below
from vivad.system.untrusted import read_regular

_UUID = r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
_HEAD = 256 << 10


def sessions_of(execution: Execution, state: Path) -> list[str]:
    """Those in the member's state folder that were used in the run's folder since it began, the latest first."""
    since, cwd = seconds_of(execution.started_at), str(execution.work_location.cwd)
    marks = (json.dumps(cwd, ensure_ascii=False), f"/{execution.id}/")  # Gemini CLI names only the brief
    found = _in_database(state / "database" / "opencode.db", cwd, since)
    for path in files_below(state, (".jsonl", ".json")):
        with suppress(OSError):
            facts = path.lstat()
            if stat.S_ISREG(facts.st_mode) and facts.st_mtime >= since and (id := _session_in(path, marks)):
                found.append((facts.st_mtime, id))
    return list(dict.fromkeys(id for _, id in sorted(found, reverse=True)))


def _session_in(path: Path, marks: tuple[str, ...]) -> str | None:
    head = (read_regular(path, _HEAD) or b"").decode(errors="replace")  # another run of the member can write here
    named = re.search(rf"({_UUID})\.jsonl$", path.name)
    if path.name.startswith("session-"):
        named = re.search(rf'"sessionId": ?"({_UUID})"', head)
    return named[1] if named and any(mark in head for mark in marks) else None


def _in_database(path: Path, cwd: str, since: float) -> list[tuple[float, str]]:
    query = "SELECT time_updated / 1e3, id FROM session WHERE directory = ? AND parent_id IS NULL AND time_updated >= ?"
    if path.is_symlink() or not path.is_file():
        return []
    with suppress(sqlite3.Error), closing(sqlite3.connect(f"{path.as_uri()}?mode=ro", uri=True)) as database:
        database.set_progress_handler(lambda: 1, 10_000_000)  # the run wrote this file, and its views need not end
        return [(at, id) for at, id in database.execute(query, (cwd, since * 1000)) if isinstance(id, str)]
    return []
