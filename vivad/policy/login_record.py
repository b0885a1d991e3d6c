"""What a run's folder keeps of the login that it started with."""

import re
from contextlib import suppress
from pathlib import Path
from typing import Literal, get_args

from msgspec.structs import replace

from vivad.agents.catalog.records import Engine, Worker
from vivad.agents.workers.owner import login_fingerprint, login_paths

LOGIN, PROVIDER = "login", "provider"  # a digest of each
_REFRESHABLE = "refreshable"
LoginFile = Literal["login", "provider", "refreshable"]
_KEY = re.compile(r"(KEY|TOKEN)$")


def note_login(folder: Path, worker: Worker, engine: Engine, environ: dict[str, str]) -> None:
    for name, digest in digests(worker, engine, environ).items():
        (folder / name).write_text(digest)
    if engine.secrets or any(map(_KEY.search, engine.env)):
        return
    for path in set(login_paths(worker, engine, environ)) - set(login_paths(_tokenless(worker), engine, environ)):
        with suppress(OSError):
            if b"refresh" in path.read_bytes():
                (folder / _REFRESHABLE).touch()


def noted_login(folder: Path) -> dict[LoginFile, str]:
    """All that `note_login` wrote, which holds no secret."""
    return {name: (folder / name).read_text() for name in get_args(LoginFile) if (folder / name).exists()}


def was_refreshable(folder: Path) -> bool:
    """Then a refusal may pass: after a failed refresh, Claude Code and Codex report only the old token's 401."""
    return (folder / _REFRESHABLE).exists()


def watched_after(reason: str) -> str:
    """The digest whose change lifts a hold. A refreshed token is a new login, but meets the same limit."""
    return LOGIN if reason == "auth_failed" else PROVIDER


def digests(worker: Worker, engine: Engine, environ: dict[str, str]) -> dict[str, str]:
    return {
        LOGIN: login_fingerprint(worker, engine, environ),
        PROVIDER: login_fingerprint(_tokenless(worker), engine, environ),
    }


def _tokenless(worker: Worker) -> Worker:
    return replace(worker, folders=[replace(folder, login=None) for folder in worker.folders])
