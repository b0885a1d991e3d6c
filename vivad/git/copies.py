"""The copy of a repository that lives on another machine. Its branches only follow the original's."""

import shlex
from pathlib import Path

import msgspec

from vivad.git.config import read_config
from vivad.git.git import CHECKOUT_TIME_LIMIT, git
from vivad.git.layout import OBJECT_ID, branch_at, common_dir, private_dir, read_line
from vivad.git.named_branches import is_branch_name
from vivad.model.errors import VivaError
from vivad.model.home import Home
from vivad.protocol.copies import SENT, Opened, Opening, Tips, Update
from vivad.system.private import replace_privately

_RECORD = "copy-of.json"
_FETCHED = "fetched"  # a namespace of refs


class CopyOf(msgspec.Struct):
    origin: str
    machine: str  # what this machine is called there


def copy_of(repository: Path) -> CopyOf | None:
    record = read_line(repository / ".git/viva" / _RECORD)
    return msgspec.json.decode(record, type=CopyOf) if record else None


def refuse_copy(repository: Path) -> None:
    """A merge here would be lost when the original's branch arrives again."""
    if found := copy_of(repository):
        message = f"this machine has only a copy of {found.origin}"
        command = f"vivactl --machine {shlex.quote(found.machine)} land"
        raise VivaError("CONFLICT", message, f"Run `{command}` on the machine that sent it.")


def copy_path(home: Home, origin: str) -> Path:
    """Copies lie beside each other as their originals do, so that `../lib` is found."""
    path = Path(origin)
    if not path.is_absolute() or not path.name or {"..", ".git"} & set(path.parts) or "\0" in origin:
        raise VivaError("INVALID", f"{origin!r} is not the whole path of a checkout", "Run it in a checkout.")
    return home.copies.resolve().joinpath(*path.parts[1:])


async def open_copy(home: Home, asked: Opening) -> Opened:
    """It also finishes one whose making was cut off."""
    path, record = copy_path(home, asked.origin), CopyOf(asked.origin, asked.machine)
    if copy_of(path) != record:
        home.copies.mkdir(0o700, exist_ok=True)
        path.mkdir(parents=True, exist_ok=True)
        options = ("-q", "--template=", f"--object-format={asked.object_format}")
        await git(None, "init", *options, path, env={"GIT_DIR": str(path / ".git")})
        replace_privately(private_dir(path) / _RECORD, msgspec.json.encode(record))
    # A push that was cut off can leave a commit without all its files, so only what a ref names counts.
    refs = await git(path, "for-each-ref", "--format=%(objectname)", "refs/heads", "refs/remotes", SENT)
    return Opened(str(path), sorted(set(asked.commits) - set(refs.text.split())))


async def update_copy(path: Path, update: Update) -> None:
    for name in filter(None, (*update.branches, update.remote)):
        if not await is_branch_name(path, name):
            raise VivaError("INVALID", f"{name[:100]!r} cannot be sent as a branch", "Check out a branch of your own.")
    refs = {f"refs/heads/{name}": tips.own for name, tips in update.branches.items()}
    for prefix in (f"refs/remotes/{update.remote}", f"refs/namespaces/{_FETCHED}/refs/heads") if update.remote else ():
        refs |= {f"{prefix}/{name}": tips.fetched for name, tips in update.branches.items()}
    # First those that are gone, since `feat` and `feat/tea` cannot both exist.
    await _change_refs(path, [f"delete {ref}" for ref, commit in refs.items() if not commit])
    arrived = [f"delete {SENT}/{commit}" for commit in set(refs.values()) if commit]
    await _change_refs(path, [*(f"update {ref} {commit}" for ref, commit in refs.items() if commit), *arrived])
    await _configure(path, update)
    await _check_out(path, update)


async def _change_refs(path: Path, changes: list[str]) -> None:
    if changes:
        await git(path, "update-ref", "--stdin", stdin="".join(f"{each}\n" for each in changes).encode())


async def _configure(path: Path, update: Update) -> None:
    """Runs commit under the owner's name. The remote is the copy itself, which shows what the original last fetched."""
    wanted = {"user.name": update.user_name, "user.email": update.user_email, "init.defaultbranch": update.default}
    config = await read_config(path)
    for other in (name for name in config.remotes if name != update.remote):
        await git(path, "config", "--remove-section", f"remote.{other}", ok=None)
    if remote := update.remote:
        wanted[f"remote.{remote}.uploadpack"] = f"git --namespace={_FETCHED} upload-pack"
        wanted[f"remote.{remote}.url"] = str(path)
        if (tips := update.branches.get(update.default)) and tips.fetched:
            await git(path, "symbolic-ref", f"refs/remotes/{remote}/HEAD", f"refs/remotes/{remote}/{update.default}")
    for key, value in wanted.items():
        if value and config.get(key) != value:
            await git(path, "config", "--", key, value)


async def _check_out(path: Path, update: Update) -> None:
    """A run that only reads sees this checkout."""
    admin, usual = common_dir(path), update.branches.get(update.default, Tips())
    head = update.head or branch_at(admin) or read_line(admin / "HEAD")
    if not (OBJECT_ID.fullmatch(head) or update.branches.get(head, Tips()).own):
        head = update.default if usual.own else usual.fetched or ""
    if OBJECT_ID.fullmatch(head):
        await git(path, "update-ref", "--no-deref", "HEAD", head)
    else:
        await git(path, "symbolic-ref", "HEAD", f"refs/heads/{head}")
    (admin / "index.lock").unlink(missing_ok=True)  # Only this writes there, so it is of a git that was killed.
    await git(path, "read-tree", "-u", "--reset", "HEAD", seconds=CHECKOUT_TIME_LIMIT)
