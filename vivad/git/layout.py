"""Where git keeps things (gitrepository-layout(5)), found without trusting anything that a run can write."""

import hashlib
import itertools
import os
import re
import shutil
import tempfile
from functools import lru_cache
from pathlib import Path

from vivad.model.errors import VivaError
from vivad.model.language import english
from vivad.system.untrusted import read_regular

OBJECT_ID = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}")
# In a branch's folder while a run may commit, or `git pack-refs` would remove the emptied folder from under it. It is
# an empty folder, since the fsck of git 2.54 takes any file there for a broken ref.
PLACEHOLDER = "viva-keep.lock"
ADMIN_NAME = re.compile(r"viva-[0-9a-f]{12}")


def read_line(path: Path, limit: int = 8192) -> str:
    """A small file's text, or "" if it is missing."""
    return os.fsdecode(read_regular(path, limit) or b"").rstrip("\r\n")


def git_dir(folder: Path) -> Path | None:
    """The git folder of a checkout or bare repository whose top is `folder`."""
    if os.path.exists(f"{folder}/.git/HEAD"):
        status = os.stat(f"{folder}/.git")
        return _resolved(folder, status.st_dev, status.st_ino)
    if (pointer := read_line(folder / ".git")).startswith("gitdir: "):
        return (folder / pointer.removeprefix("gitdir: ")).resolve()
    if (folder / "HEAD").is_file() and (folder / "objects").is_dir() and (folder / "refs").is_dir():
        return folder
    return None


@lru_cache(maxsize=64)
def _resolved(folder: Path, device: int, inode: int) -> Path:
    """A launch asks some thirty times."""
    return (folder / ".git").resolve()


def common_dir(repository: Path) -> Path:
    """The folder with the objects, refs and config that all of a repository's worktrees share."""
    found = git_dir(repository)
    if found is None:
        raise VivaError(
            "NOT_FOUND",
            english(f"there is no git repository at {repository} any more"),
            english("If you moved it, say so: vivactl repo move OLD NEW"),
        )
    return found


def admin_dir(repository: Path, worktree: Path) -> Path:
    """A worktree's own HEAD and index. The name follows from its path, so its `.git` file is never asked."""
    digest = hashlib.sha256(os.fsencode(os.path.realpath(worktree))).hexdigest()[:12]
    return common_dir(repository) / f"worktrees/viva-{digest}"


def existing_admin_dir(repository: Path, worktree: Path) -> Path:
    admin = admin_dir(repository, worktree)
    if any(folder.is_symlink() or not folder.is_dir() for folder in (worktree, admin)):
        raise VivaError(
            "NOT_FOUND",
            f"the worktree {worktree} was moved or deleted, or {repository} no longer knows it",
            "Move it back, or dispatch the task again to check its branch out afresh.",
        )
    return admin


def branch_at(admin: Path) -> str | None:
    pointer = read_line(admin / "HEAD")
    return pointer.removeprefix("ref: refs/heads/") if pointer.startswith("ref: refs/heads/") else None


def task_refs(kind: str, branch: str) -> str:
    """Where Viva keeps commits of this kind for the task that has the branch."""
    return f"refs/viva/{kind}/{Path(branch).parent.name}"


def written_branches(repository: Path) -> list[str]:
    """The owner's branches that Viva has moved to a member's commits."""
    return [name for name in read_line(common_dir(repository) / "viva/written-branches", 1 << 20).split("\n") if name]


def left_head(repository: Path, worktree: Path) -> Path:
    """Holds a worktree's HEAD as the last run or check left it."""
    return private_dir(repository) / f"{admin_dir(repository, worktree).name}.head"


def moved_to(admin: Path) -> Path | None:
    """For a worktree that is not in its place: where `git worktree move` took it."""
    dot_git = read_line(admin / "gitdir")
    return Path(dot_git).parent if os.path.exists(dot_git) else None


def unfinished_marker(repository: Path, worktree: Path) -> Path:
    """It exists from before a checkout's first write until after its last, and no run can make it."""
    return private_dir(repository) / f"{admin_dir(repository, worktree).name}.unfinished"


def stash_dir(repository: Path, worktree: Path) -> Path:
    """A run writes inside the folders in it, and cannot replace them."""
    return private_dir(repository) / f"{admin_dir(repository, worktree).name}.stash"


def loose_ref(repository: Path, ref: str) -> str | None:
    """A ref's commit without starting git. None means only that git must be asked."""
    text = read_line(common_dir(repository) / ref)
    return text if OBJECT_ID.fullmatch(text) else None


def private_dir(repository: Path) -> Path:
    """Viva's working files in a repository. No run can write here."""
    folder = common_dir(repository) / "viva"
    if not os.path.isdir(folder):
        folder.mkdir(exist_ok=True)
    return folder


def branch_folders(repository: Path, branch: str) -> tuple[Path, Path]:
    """The folders of a branch's ref and reflog. Git locks by making files, so a run needs them whole."""
    if not re.fullmatch(r"([^/.][^/]*/)*viva/[^/.][^/]*/[^/]+", branch):
        raise VivaError("INVALID", f"{branch} is not a task's branch", "Name it viva/<task>/work.")
    folder = Path("refs/heads", branch).parent
    common = common_dir(repository)
    folders = common / folder, common / "logs" / folder
    for link in filter(os.path.islink, folders):  # on macOS a run can replace the very folder that it may write
        os.unlink(link)
    return folders


def module_dirs(parent: Path) -> list[Path]:
    """The git folders of the submodules below a git folder, nested ones included."""
    found = []
    for folder, children, files in os.walk(parent / "modules"):
        if "HEAD" in files and "config" in files:
            found.append(Path(folder))
            children[:] = [child for child in children if child == "modules"]
    return found


def remove_tree(path: Path) -> None:
    """Remove a file or folder without following links, even where a tool such as Go made its folders read-only."""
    if path.is_symlink() or not path.is_dir():
        path.unlink(missing_ok=True)
        return
    try:
        shutil.rmtree(path)
    except (OSError, RecursionError):
        _remove_flat(path)


def _remove_flat(top: Path) -> None:
    """Each folder is first moved to the top, so depth costs no stack, no open files and no length of path."""
    top.chmod(0o700)
    holder, pending = Path(tempfile.mkdtemp(dir=top)), [top]
    names = (holder / str(number) for number in itertools.count())
    while pending:
        folder = pending.pop()
        for child in folder.iterdir():
            if child.is_symlink() or not child.is_dir():
                child.unlink()
            elif child != holder:
                child.chmod(0o700)
                pending.append(child.rename(next(names)))
    shutil.rmtree(top)
