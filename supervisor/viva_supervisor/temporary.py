"""A job's private temporary folder: `tmp` in the job's folder, or a link of that name to it."""

import asyncio
import os
import shutil
import subprocess
from contextlib import suppress
from pathlib import Path

from viva_supervisor.own_home import SCRIPT
from viva_supervisor.system import shared_temporary


def make_temporary(folder: Path, mounted: bool) -> str:
    """Unless it will be mounted on /tmp, the folder needs a path short enough to hold sockets."""
    place = f"{folder}/tmp"
    with suppress(FileExistsError):  # a second launch, which the claim will turn away
        if mounted:
            os.mkdir(place, 0o700)
        else:
            short = os.path.join(shared_temporary(), f"viva-{os.urandom(6).hex()}")
            os.symlink(short, place)  # first, so that no crash leaves a folder that nothing names
            for each in with_companions(short):
                os.mkdir(each, 0o700)
    return place if mounted else os.readlink(place)


def with_companions(path: str) -> list[str]:
    """macOS keeps a user's temporary files, caches and data in T, C and 0. One suffix moves all three."""
    shared, name = os.path.split(path)
    user, kind = os.path.split(shared)
    return [path, *(f"{user}/{other}/{name}" for other in "C0" if kind == "T" and os.path.isdir(f"{user}/{other}"))]


def temporary_variables(path: str, macos: bool) -> dict[str, str]:
    """zsh has a variable of its own. Apple's `mktemp`, `xcrun` and frameworks take only a name in the user's folder."""
    variables = {"TMPDIR": path, "TMPPREFIX": f"{path}/zsh"}
    return variables | {"DIRHELPER_USER_DIR_SUFFIX": os.path.basename(path)} if macos else variables


async def remove_temporary(folder: Path) -> None:
    """Off the loop, unless it holds no more than an empty folder, such as a mount point."""
    place = f"{folder}/tmp"
    try:
        if not os.path.islink(place):  # A job may have put a link of its own at the other end.
            with suppress(FileNotFoundError):
                os.unlink(f"{place}/{SCRIPT}")
            with os.scandir(place) as entries:
                if first := next(entries, None):
                    os.rmdir(first)
        os.rmdir(place)
    except OSError:
        await asyncio.to_thread(remove_temporary_now, folder)


def remove_temporary_now(folder: Path) -> None:
    place = f"{folder}/tmp"
    with suppress(FileNotFoundError, PermissionError):  # litter must not cost the job its result
        if os.path.islink(place):
            for each in with_companions(os.readlink(place)):
                _remove_tree(each)
        _remove_tree(place)


def _remove_tree(path: str) -> None:
    if os.path.islink(path):
        os.unlink(path)
    elif os.path.exists(path):
        try:
            os.rmdir(path)  # which needs no descriptor
        except OSError:
            _remove_filled(path)


def _remove_filled(path: str) -> None:
    try:
        shutil.rmtree(path)
    except (OSError, RecursionError):  # read-only or very deep folders
        for command in (["chmod", "-R", "u+rwx", path], ["rm", "-rf", path]):
            subprocess.run(command, stdin=subprocess.DEVNULL, stderr=subprocess.DEVNULL, check=False)
