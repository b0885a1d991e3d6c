"""The copy of a repository that lives on another machine. Its branches only follow the original's."""

import asyncio
import shutil
from pathlib import Path

import msgspec

from vivad.git.bases import commits_at
from vivad.git.config import read_config
from vivad.git.git import CHECKOUT_TIME_LIMIT, git, is_ancestor
from vivad.git.layout import OBJECT_ID, branch_at, common_dir, private_dir, read_line, written_branches
from vivad.git.lfs import keep_lfs_files
from vivad.git.named_branches import is_branch_name
from vivad.git.submodules import declared_submodules
from vivad.model.errors import VivaError
from vivad.model.home import Home
from vivad.protocol.copies import INCOMING, SENT, Opened, Opening, Tips, Update
from vivad.system.private import replace_privately

_RECORD = "copy-of.json"
_FETCHED = "fetched"  # a namespace of refs
_FOLLOWED = "refs/viva/followed"  # the original's branches, as last sent


class CopyOf(msgspec.Struct):
    origin: str
    machine: str  # what this machine is called there


def copy_of(repository: Path) -> CopyOf | None:
    record = read_line(repository / ".git/viva" / _RECORD)
    return msgspec.json.decode(record, type=CopyOf) if record else None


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
        await _make(path / ".git", asked)
        replace_privately(private_dir(path) / _RECORD, msgspec.json.encode(record))
    if asked.large_files:
        return Opened(str(path), await _lacking_files(path, asked.large_files))
    if asked.submodule:
        if any(name.startswith("/") or ".." in name.split("/") or "\0" in name for name in asked.submodule):
            raise VivaError("INVALID", f"{asked.submodule[-1][:100]!r} cannot name a submodule", "Rename it.")
        path = path.joinpath(".git", *(f"modules/{name}" for name in asked.submodule))
        if not (path / "objects").is_dir():
            await _make(path, asked)
    # A push that was cut off can leave a commit without all its files, so only what a ref names counts.
    named = ("refs/heads", "refs/remotes", "refs/namespaces", _FOLLOWED, SENT)
    refs = await git(path, "for-each-ref", "--format=%(objectname)", *named)
    return Opened(str(path), sorted(set(asked.commits) - set(refs.text.split())))


async def _make(folder: Path, asked: Opening) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    options = ("-q", "--template=", f"--object-format={asked.object_format}")
    await git(None, "init", *options, folder.parent, env={"GIT_DIR": str(folder)})
    await git(folder, "config", "core.bare", "false")


async def _lacking_files(path: Path, ids: list[str]) -> list[str]:
    if not (config := await read_config(path)).get("filter.lfs.clean"):
        if not shutil.which("git-lfs"):
            message = "the repository uses Git LFS, which the machine for its copy lacks"
            raise VivaError("INVALID", message, "Install git-lfs there.")
        await git(path, "lfs", "install", "--local", "--skip-repo")
    await asyncio.to_thread(keep_lfs_files, config, path / ".git", path / INCOMING)
    return [id for id in ids if not (path / ".git/lfs/objects" / id[:2] / id[2:4] / id).is_file()]


async def update_copy(path: Path, update: Update) -> None:
    for name in filter(None, (*update.branches, update.remote)):
        if not await is_branch_name(path, name):
            raise VivaError("INVALID", f"{name[:100]!r} cannot be sent as a branch", "Check out a branch of your own.")
    refs = {f"{_FOLLOWED}/{name}": tips.own for name, tips in update.branches.items()}
    for name, tips in update.branches.items():
        if not await _is_ahead(path, name, tips.own):
            refs[f"refs/heads/{name}"] = tips.own
    for prefix in (f"refs/remotes/{update.remote}", f"refs/namespaces/{_FETCHED}/refs/heads") if update.remote else ():
        refs |= {f"{prefix}/{name}": tips.fetched for name, tips in update.branches.items()}
    for ref, commit in update.pulls.items():
        if (await git(path, "check-ref-format", f"refs/namespaces/{_FETCHED}/{ref}", ok=None)).code:
            raise VivaError("INVALID", f"{ref[:100]!r} is no pull request's ref", "Have its author rename it.")
        refs[f"refs/namespaces/{_FETCHED}/{ref}"] = commit
    # First those that are gone, since `feat` and `feat/tea` cannot both exist.
    await _change_refs(path, [f"delete {ref}" for ref, commit in refs.items() if not commit])
    arrived = [f"delete {SENT}/{commit}" for commit in set(refs.values()) if commit]
    await _change_refs(path, [*(f"update {ref} {commit}" for ref, commit in refs.items() if commit), *arrived])
    await _configure(path, update)
    await _check_out(path, update)


async def _is_ahead(path: Path, name: str, own: str | None) -> bool:
    """A task with --branch has moved it here, and the original's has nothing new, nor was it set back."""
    if name not in written_branches(path):
        return False
    found = await commits_at(path, f"refs/heads/{name}", f"{_FOLLOWED}/{name}")
    here, last = found.get(f"refs/heads/{name}"), found.get(f"{_FOLLOWED}/{name}")
    if not (own and here) or own == last:
        return bool(here) and own == last
    return await is_ancestor(path, own, here) and (not last or await is_ancestor(path, last, own))


async def _change_refs(path: Path, changes: list[str]) -> None:
    if changes:
        await git(path, "update-ref", "--stdin", stdin="".join(f"{each}\n" for each in changes).encode())


async def _configure(path: Path, update: Update) -> None:
    """Runs commit under the owner's name. The remote is the copy itself, which shows what the original last fetched."""
    wanted = {"user.name": update.user_name, "user.email": update.user_email, "init.defaultbranch": update.default}
    config = await read_config(path)
    wanted |= {f"submodule.{name}.update": "none" for name in update.left_out}
    for key in (f"submodule.{each.subsection}.update" for each in config.entries if each.section == "submodule"):
        if key not in wanted and config.get(key):
            await git(path, "config", "--unset", "--", key, ok=None)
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
    for name in await _sent_submodules(path):  # One that was not sent stays empty.
        fill = ("submodule", "update", "--quiet", "--checkout", "--force", "--no-fetch", "--recursive", "--", name)
        settings = {"submodule.active": ".", "protocol.allow": "never"}
        await git(path, *fill, config=settings, ok=None, seconds=CHECKOUT_TIME_LIMIT)


async def _sent_submodules(path: Path) -> list[str]:
    found = await declared_submodules(path)
    return [f":(literal){place}" for name, place in found if (path / ".git/modules" / name).is_dir()]
