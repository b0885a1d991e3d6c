"""One live login for the owner and all confined runs.

A CLI refreshes its token by renaming a new file over the old one, so it must be able to write in the folder. The
owner's folder also holds hooks and settings, so runs get a shared folder with the login and nothing else: a hard link
where the CLI bears one, else a twin. When either side replaces its file, the relay brings the other into step.

    logins/ID-NAME.link    the two paths, and a digest of the content on which they last agreed
    logins/ID/NAME         what runs see; they can put anything there, so it is never followed or trusted
"""

import asyncio
import hashlib
import os
import shutil
import stat
import tempfile
import threading
from contextlib import suppress
from pathlib import Path

import msgspec
import structlog

from vivad.catalog.records import Login

MAX_BYTES = 1 << 20
RELAY_SECONDS = 0.1

_settling = threading.Lock()


class _Link(msgspec.Struct):
    owner: str
    shared: str
    hard: bool
    oauth_only: bool
    agreed: str = ""


def share(logins: Path, owner: Path, login: Login) -> Path:
    """The name under which runs use the owner's login file."""
    shared = logins / _digest(os.fsencode(owner.parent)) / owner.name
    record = logins / f"{shared.parent.name}-{owner.name}.link"
    link = _Link(str(owner), str(shared), login.hard_link, login.oauth_only)
    shared.parent.mkdir(0o700, parents=True, exist_ok=True)
    with _settling:
        if not record.exists():
            _replace(record, msgspec.json.encode(link), logins)
    _settle(record)
    return shared


class LoginRelay:
    """Carries a refreshed login between the owner and the runs, for as long as any run lives."""

    def __init__(self, logins: Path) -> None:
        self._logins = logins
        self._live: set[str] = set()
        self._task: asyncio.Task[None] | None = None

    def started(self, execution_id: str) -> None:
        self._live.add(execution_id)
        if self._task:
            self._task.cancel()  # this run may have brought another login to watch
        self._task = asyncio.create_task(self._watch())

    async def ended(self, execution_id: str) -> None:
        self._live.discard(execution_id)
        if self._task and not self._live:
            self._task.cancel()
            self._task = None
        await asyncio.to_thread(self._settle_all)

    async def _watch(self) -> None:
        paths = await asyncio.to_thread(self._settle_all)
        seen = None
        while paths:
            if (now := [_signature(path) for path in paths]) != seen:
                seen = now
                await asyncio.to_thread(self._settle_all)
            await asyncio.sleep(RELAY_SECONDS)

    def _settle_all(self) -> list[str]:
        paths = []
        for record in self._logins.glob("*.link"):
            try:
                link = _settle(record)
            except (OSError, ValueError) as error:
                structlog.get_logger().error("login not relayed", record=str(record), error=str(error))
            else:
                paths += [link.owner, link.shared]
        return paths


def _settle(record: Path) -> _Link:
    with _settling:
        link = msgspec.json.decode(record.read_bytes(), type=_Link)
        content = _join(link, record.parent)
        if content and _digest(content) != link.agreed:
            link.agreed = _digest(content)
            _replace(record, msgspec.json.encode(link), record.parent)
        return link


def _join(link: _Link, drafts: Path) -> bytes | None:
    """Give both names the newer login, and return it. If both changed, the owner's wins."""
    owner, shared = Path(link.owner).resolve(), Path(link.shared)
    owners, runs = _read(owner), _read(shared)
    if owners is None:  # logged out
        _remove(shared, drafts)
        return None
    if owners == runs:
        return owners
    if not owners or (runs == b"" and _digest(owners) == link.agreed):  # being rewritten in place
        return None
    if runs and _digest(owners) == link.agreed and (not link.oauth_only or _only_oauth_changed(owners, runs)):
        _replace(owner, runs, owner.parent)
        owners = runs
    if runs is None:
        _remove(shared, drafts)
    _replace(shared, owners, drafts, same_as=owner if link.hard else None)
    return owners


def _only_oauth_changed(before: bytes, after: bytes) -> bool:
    """Other kinds of entry can name a command or remote settings, which the owner's CLI would then run."""
    try:
        old, new = (msgspec.json.decode(data, type=dict[str, dict[str, object]]) for data in (before, after))
    except (ValueError, RecursionError):
        return False
    changed = [(old.get(name, {}), new.get(name, {})) for name in old | new if old.get(name) != new.get(name)]
    return all(entry.get("type") == "oauth" for pair in changed for entry in pair)


def _read(path: Path) -> bytes | None:
    """The content of a regular file of a login's size. Anything else counts as missing."""
    with suppress(OSError), open(path, "rb", opener=_open_unfollowed) as file:
        info = os.fstat(file.fileno())
        if stat.S_ISREG(info.st_mode) and info.st_size <= MAX_BYTES:
            return file.read(MAX_BYTES)
    return None


def _open_unfollowed(path: str, flags: int) -> int:
    return os.open(path, flags | os.O_NOFOLLOW | os.O_NONBLOCK)


def _replace(path: Path, content: bytes, drafts: Path, same_as: Path | None = None) -> None:
    """Put `content` at `path` in one step, from a draft in a folder that no run can write."""
    with tempfile.TemporaryDirectory(dir=drafts, prefix=".viva-") as folder:
        draft = Path(folder, "draft")
        if same_as:
            with suppress(OSError):  # across file systems the relay alone keeps the two alike
                os.link(same_as, draft)
        if not draft.exists():
            draft.touch(0o600)
            with draft.open("wb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
        draft.replace(path)


def _remove(path: Path, drafts: Path) -> None:
    """It may be anything, so it is first moved out of the runs' reach."""
    if os.path.lexists(path):
        folder = tempfile.mkdtemp(dir=drafts)
        path.rename(Path(folder, "discarded"))
        shutil.rmtree(folder, ignore_errors=True)


def _signature(path: str) -> tuple[int, ...] | None:
    try:
        info = os.stat(path)
    except OSError:
        return None
    return info.st_ino, info.st_size, info.st_mtime_ns


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:24]
