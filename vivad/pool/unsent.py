"""What a run gets from a repository on this machine, and would lack on another."""

import re
from pathlib import Path

from vivad.git.hooks import has_commit_hooks
from vivad.git.ignored import INCLUDE_FILE
from vivad.git.layout import git_dir, read_line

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
