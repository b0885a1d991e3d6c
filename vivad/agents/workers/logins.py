"""One live login for the owner and all confined runs.

A CLI refreshes its token by renaming a new file over the old one, so it must be able to write in the folder. The
owner's folder also holds hooks and settings, so runs get a shared folder with the login and nothing else: a hard link
where the CLI bears one, else a twin. When either side replaces its file, `settle` brings the other into step.
On macOS the owner's side may be a Keychain item. Runs cannot reach the Keychain, and use the file.

    logins/ID-NAME.link    the two paths, and a digest of each entry as they last agreed on it
    logins/ID/NAME         what runs see; they can put anything there, so it is never followed or trusted
"""

import hashlib
import os
import shutil
import tempfile
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import msgspec

from vivad.agents.catalog.cli_setup import Login
from vivad.agents.workers.keychain import Item
from vivad.system.untrusted import read_regular

MAX_BYTES = 1 << 20
REWRITE_SECONDS = 5  # a file that has been empty for longer was left so by a crash

_Entries = dict[str, object]
_WHOLE = ""  # the one entry of a file that is not a JSON object
_settling = threading.Lock()


class _Link(msgspec.Struct):
    owner: str
    shared: str
    hard: bool
    oauth_only: bool
    agreed: dict[str, str] = {}
    # The runs' entries, noted first: after a crash they are not the owner's change.
    carrying: dict[str, str] | None = None
    item: Item | None = None  # in the place of the owner's file


class Use(msgspec.Struct, frozen=True):
    """How one run reaches one login file."""

    symlink: str  # in its own folder
    owner: str
    shared: str | None  # None: the symlink leads straight to the owner's file
    keychains: str | None = None  # the folder that changes with the owner's item


def share(logins: Path, owner: Path, login: Login, item: Item | None = None) -> Path:
    """The name under which runs use the owner's login file."""
    shared = logins / _digest(str(owner.parent)) / owner.name
    shared.parent.mkdir(0o700, parents=True, exist_ok=True)
    with _settling:
        if not _record(shared).exists() or _load(shared).item != item:
            _remove(shared, logins)
            _save(_Link(str(owner), str(shared), login.hard_link and not item, login.oauth_only, item=item))
    settle(shared)
    return shared


def settle(shared: Path) -> None:
    record = _record(shared)
    with _settling:
        link = _load(shared)
        content = _join(link, record.parent)
        if content and (agreed := _digests(content), None) != (link.agreed, link.carrying):
            link.agreed, link.carrying = agreed, None
            _save(link)


def reclaim(use: Use, home: Path) -> None:
    """A CLI that does not follow its symlink renames the refreshed login over it. Move that to where it belongs."""
    symlink, target = Path(use.symlink), Path(use.shared) if use.shared else Path(use.owner).resolve()
    if symlink.is_symlink() or not symlink.exists():
        return
    with _settling, tempfile.TemporaryDirectory(dir=home) as aside:
        stray = Path(aside, "stray")
        folder = os.open(symlink.parent, os.O_DIRECTORY | os.O_NOFOLLOW)  # the run could have swapped it for a link
        try:
            os.rename(symlink.name, stray, src_dir_fd=folder)
            with suppress(FileExistsError):
                os.symlink(target, symlink.name, dir_fd=folder)
        finally:
            os.close(folder)
        if (content := _read(stray)) and _written(stray) >= _written(target) > 0:
            _replace(target, content, _record(target).parent if use.shared else target.parent)


def _record(shared: Path) -> Path:
    return shared.parent.with_name(f"{shared.parent.name}-{shared.name}.link")


def _load(shared: Path) -> _Link:
    return msgspec.json.decode(_record(shared).read_bytes(), type=_Link)


def _save(link: _Link) -> None:
    record = _record(Path(link.shared))
    _replace(record, msgspec.json.encode(link), record.parent)


def _join(link: _Link, drafts: Path) -> bytes | None:
    """Give both names the newer login, and return what they can now be taken to agree on."""
    owner, shared = Path(link.owner).resolve(), Path(link.shared)
    owners, runs = link.item.read() if link.item else _read(owner), _read(shared)
    if owners is None:  # logged out
        _remove(shared, drafts)
        return None
    if owners == runs:
        return owners
    if not owners or (runs == b"" and time.time() < _written(shared) + REWRITE_SECONDS):  # being rewritten in place
        return None
    newest = _merge(link, owners, runs) if runs else owners
    # Either side may write again meanwhile. That write stands, and the next round sees it.
    if runs and newest != owners:
        link.carrying = _digests(runs)
        _save(link)
        if link.item:
            link.item.write(newest)
            if link.item.read() == owners:  # or the next round would take the spent token for the newer
                raise OSError("the Keychain did not keep the new login")
        elif not _replace(owner, newest, owner.parent, lambda: _read(owner) == owners):
            return None
    if runs is None:
        _remove(shared, drafts)
    if newest == runs and not link.hard:
        return newest
    joined = _replace(shared, newest, drafts, lambda: _read(shared) == runs, owner if link.hard else None)
    return newest if joined else None


def _merge(link: _Link, owners: bytes, runs: bytes) -> bytes:
    """Entry by entry, since one file holds the logins of several services. Where both changed, the owner's wins."""
    mine, theirs = _entries(owners), _entries(runs)
    digests, merged = _digests(owners), dict(mine)
    for name in mine | theirs:
        if digests.get(name) not in (link.agreed.get(name), (link.carrying or link.agreed).get(name)):
            continue
        # Other kinds of entry can name a command or remote settings, which the owner's CLI would then run.
        if link.oauth_only and not (_is_oauth(mine.get(name)) and _is_oauth(theirs.get(name))):
            continue
        if name in theirs:
            merged[name] = theirs[name]
        else:
            del merged[name]
    if merged == theirs:
        return runs
    return owners if merged == mine or _WHOLE in mine | theirs else msgspec.json.format(msgspec.json.encode(merged))


def _is_oauth(entry: object) -> bool:
    return isinstance(entry, dict) and entry.get("type") == "oauth"


def _entries(content: bytes) -> _Entries:
    try:
        return msgspec.json.decode(content, type=_Entries)
    except (ValueError, RecursionError):
        return {_WHOLE: content}


def _digests(content: bytes) -> dict[str, str]:
    return {name: _digest(entry) for name, entry in _entries(content).items()}


def _digest(value: object) -> str:
    return hashlib.sha256(msgspec.json.encode(value, order="sorted")).hexdigest()[:24]


def _written(path: Path) -> float:
    try:
        return path.lstat().st_mtime
    except FileNotFoundError:
        return 0


def _read(path: Path) -> bytes | None:
    """The content of a regular file of a login's size. Anything else counts as missing."""
    content = read_regular(path, MAX_BYTES + 1)
    return None if len(content or b"") > MAX_BYTES else content


def _replace(
    path: Path, content: bytes, drafts: Path, wanted: Callable[[], bool] | None = None, same_as: Path | None = None
) -> bool:
    """Put `content` at `path` in one step, if that is still `wanted`, from a folder that no run can write."""
    draft = drafts / f".viva-{os.urandom(8).hex()}"  # no folder, which a kill just after the rename would leave behind
    try:
        if same_as:
            with suppress(OSError):  # across file systems the relay alone keeps the two alike
                os.link(same_as, draft)
        if not draft.exists():
            draft.touch(0o600)
            with draft.open("wb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
        if _read(draft) != content or (wanted and not wanted()):  # `same_as` may have been replaced meanwhile
            return False
        draft.replace(path)
        return True
    finally:
        draft.unlink(missing_ok=True)


def _remove(path: Path, drafts: Path) -> None:
    """It may be anything, so it is first moved out of the runs' reach."""
    if os.path.lexists(path):
        folder = tempfile.mkdtemp(dir=drafts)
        path.rename(Path(folder, "discarded"))
        shutil.rmtree(folder, ignore_errors=True)
