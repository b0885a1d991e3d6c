"""What a run gets from a repository on this machine, and would lack on another."""

import codecs
import os
import re
from pathlib import Path

from vivad.git.config import read_config, user_files, user_folder
from vivad.git.hooks import has_commit_hooks
from vivad.git.ignored import INCLUDE_FILE
from vivad.git.layout import common_dir, git_dir, read_line
from vivad.system.untrusted import read_regular

_FOLDERS = {"modules": "submodules", "lfs/objects": "files in Git LFS", "git-crypt": "files under git-crypt"}
_HOOK_SETTING = re.compile(r'(?im)^\s*(hookspath\s*=|\[hook\s+")')


def unsent_in(repository: Path, writes: bool) -> str | None:
    if (folder := git_dir(repository)) is None:
        return None
    for name, kind in _FOLDERS.items():
        if (folder / name).is_dir() and any((folder / name).iterdir()):
            return kind
    if (repository / INCLUDE_FILE).is_file():
        return f"files named in {INCLUDE_FILE}"
    if writes and (has_commit_hooks(folder / "hooks") or _HOOK_SETTING.search(read_line(folder / "config", 1 << 20))):
        return "git hooks"
    return None


def has_global_hooks() -> bool:
    return any(_HOOK_SETTING.search(read_line(file.resolve(), 1 << 20)) for file in user_files())


async def own_ignore_patterns(repository: Path) -> bytes:
    """Without them, `git add -A` there would commit what it leaves out here. The later of the two wins, as in git."""
    named = (await read_config(repository)).get("core.excludesfile")
    shared = repository / os.path.expanduser(named) if named else user_folder() / "ignore"
    lists = (read_regular(file.resolve(), 1 << 18) for file in (shared, common_dir(repository) / "info/exclude"))
    return b"".join(each.removeprefix(codecs.BOM_UTF8) + b"\n" for each in lists if each)
