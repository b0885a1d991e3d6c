"""Stand-ins for a user's machine: a PATH with nothing but the basics, and an account without privileges."""

import os
import shutil
import stat
import sys
from pathlib import Path

import pytest

NOBODY = 65534
BASICS = ("sh", "git", "bwrap", "cat", "sleep", "env", "touch", "rm", "id")


def required(found, what):
    """`found`, if there is such a thing. A developer's machine may lack it, but CI must not pass without the test."""
    return found or (pytest.fail if os.environ.get("CI") else pytest.skip)(f"this test needs {what}")


def bare_path(folder, *more):
    folder.mkdir(exist_ok=True)
    for name in (*BASICS, *more):
        if found := shutil.which(name):
            (folder / name).symlink_to(found)
    return str(folder)


def unprivileged(*owned, shown=()):
    """The start of a command that runs as an ordinary user who owns these folders. For all but root it is empty."""
    if os.geteuid():
        return []
    for folder in owned:
        for path in (folder, *folder.rglob("*")):
            os.chown(path, NOBODY, NOBODY, follow_symlinks=False)
    needed = [Path(path).resolve() for path in (*owned, *shown, sys.base_prefix, sys.prefix, Path(__file__).parents[2])]
    # Root's home and pytest's folders are closed to others, so in a mount namespace each is replaced by an open one.
    closed = {parent for path in needed for parent in path.parents if not parent.stat().st_mode & stat.S_IXOTH}
    mounts = []
    for folder in sorted(closed):
        mounts += ["--perms", "0755", "--tmpfs", folder]
    for path in needed:
        if closed & set(path.parents):
            mounts += [word for parent in reversed(path.parents) for word in ("--dir", parent)]
            mounts += ["--bind" if path in owned else "--ro-bind", path, path]
    drop = [shutil.which("setpriv"), f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"]
    return [shutil.which("bwrap"), "--dev-bind", "/", "/", "--cap-add", "ALL", *mounts, *drop]
