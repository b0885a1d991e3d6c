"""Git LFS keeps its files outside git, so they go to a copy and back as a tar stream."""

import hashlib
import os
import re
import shutil
import subprocess
import tarfile
import tempfile
from collections.abc import Collection
from contextlib import suppress
from subprocess import DEVNULL, PIPE

from vivactl.client import Refusal
from vivactl.machines.checkouts import common_folder, git
from vivactl.machines.link import Link
from vivad.protocol.copies import INCOMING
from vivad.protocol.ssh import MARK


def filters_in(repository: str, commits: Collection[str]) -> set[str]:
    """Of those whose content, or key, is outside git."""
    search = ("grep", "-hE", r"^[^#]*filter=(lfs|git-crypt)", *commits, "--", ":(glob)**/.gitattributes")
    return set(re.findall(r"filter=(lfs|git-crypt)", git(repository, *search).stdout)) if commits else set()


class LargeFiles:
    """Those of some commits in the owner's repository, by their ids."""

    def __init__(self, origin: str, commits: Collection[str]) -> None:
        self._origin, self._commits, self.ids = origin, commits, set[str]()
        storage = git(origin, "config", "--type=path", "lfs.storage").stdout.strip() or "lfs"
        self._store = os.path.join(common_folder(origin), storage, "objects")
        for commit in commits:
            if (listed := git(origin, "lfs", "ls-files", "--long", commit)).returncode:
                hint = "Install git-lfs, and run `git lfs install`."
                raise Refusal("INVALID", f"the Git LFS files of {origin} cannot be listed", hint)
            self.ids.update(re.findall(r"(?m)^[0-9a-f]{64}", listed.stdout))

    def send(self, link: Link, copy: str, ids: Collection[str], remote: str | None) -> None:
        """The daemon there checks them, so a cut needs no error here."""
        if remote and self._lacking(ids):
            git(self._origin, "lfs", "fetch", remote, *self._commits)
        if lacking := self._lacking(ids):
            message = f"{self._origin} lacks Git LFS files of the commits to send: {len(lacking)}"
            raise Refusal("INVALID", message, "Get them with `git lfs fetch`.")
        argv = link.argv("/bin/sh", "-c", 'mkdir -p "$1" && exec tar -xf - -C "$1"', "viva", f"{copy}/{INCOMING}")
        with (
            suppress(BrokenPipeError),
            subprocess.Popen(argv, cwd=link.folder, stdin=PIPE, stdout=DEVNULL) as ssh,
            tarfile.open(fileobj=ssh.stdin, mode="w|", dereference=True) as stream,
        ):
            for id in ids:
                stream.add(f"{self._store}/{_place(id)}", f"lfs/objects/{_place(id)}")

    def fetch(self, link: Link, copy: str) -> None:
        if not (wanted := self._lacking(self.ids)):
            return
        argv = link.argv("tar", "-cf", "-", "-C", f"{copy}/.git/lfs/objects", "-T", "-")
        with tempfile.TemporaryFile("w+") as names, suppress(tarfile.TarError):
            names.writelines(f"{_place(id)}\n" for id in wanted)
            names.seek(0)
            with subprocess.Popen(argv, cwd=link.folder, stdin=names, stdout=PIPE, stderr=DEVNULL) as ssh:
                if ssh.stdout and f"{MARK}\n".encode() in ssh.stdout:  # which reads up to it
                    with tarfile.open(fileobj=ssh.stdout, mode="r|") as stream:
                        self._keep(stream, wanted)
        if lacking := self._lacking(wanted):
            message = f"Git LFS files of the work did not come from {link.machine.name}: {len(lacking)}"
            raise Refusal("UNAVAILABLE", message, "Try again, or have the member add them again.")

    def _keep(self, stream: tarfile.TarFile, wanted: set[str]) -> None:
        """Each is stored under what it holds, and never under a name that came with it."""
        os.makedirs(self._store, exist_ok=True)
        for content in (stream.extractfile(each) for each in stream if each.isfile()):
            with tempfile.TemporaryDirectory(dir=self._store) as folder, open(f"{folder}/file", "w+b") as draft:
                shutil.copyfileobj(content or draft, draft)
                draft.seek(0)
                if (id := hashlib.file_digest(draft, "sha256").hexdigest()) in wanted:
                    os.makedirs(os.path.dirname(target := f"{self._store}/{_place(id)}"), exist_ok=True)
                    os.replace(draft.name, target)

    def _lacking(self, ids: Collection[str]) -> set[str]:
        return {id for id in ids if not os.path.isfile(f"{self._store}/{_place(id)}")}


def _place(id: str) -> str:
    return f"{id[:2]}/{id[2:4]}/{id}"
