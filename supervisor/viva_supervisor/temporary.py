"""A job's private temporary folder: `tmp` in the job's folder, or a link of that name to it."""

import asyncio
import os
import shutil
import subprocess
from contextlib import suppress
from pathlib import Path


def make_temporary(folder: Path, mounted: bool) -> str:
    """Unless it will be mounted on /tmp, the folder needs a path short enough to hold sockets."""
    place = f"{folder}/tmp"
    with suppress(FileExistsError):  # a second launch, which the claim will turn away
        if mounted:
            os.mkdir(place, 0o700)
        else:
            short = f"/tmp/viva-{os.urandom(6).hex()}"
            os.symlink(short, place)  # first, so that no crash leaves a folder that nothing names
            os.mkdir(short, 0o700)
    return place if mounted else os.readlink(place)


async def remove_temporary(folder: Path) -> None:
    place = f"{folder}/tmp"
    target = os.readlink(place) if os.path.islink(place) else place
    try:
        os.rmdir(target)
    except FileNotFoundError:
        pass
    except OSError:
        with suppress(OSError):  # litter must not cost the job its result
            await asyncio.to_thread(_remove_tree, target)
    if target != place:
        with suppress(OSError):
            os.unlink(place)


def _remove_tree(path: str) -> None:
    if os.path.islink(path):  # the job put a link in the folder's place
        os.unlink(path)
        return
    try:
        shutil.rmtree(path)
    except (OSError, RecursionError):  # read-only or very deep folders
        for command in (["chmod", "-R", "u+rwx", path], ["rm", "-rf", path]):
            subprocess.run(command, stdin=subprocess.DEVNULL, stderr=subprocess.DEVNULL, check=False)
