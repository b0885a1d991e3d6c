"""A login in the macOS Keychain. Apple's `security` made Claude Code's item, so it may use it without asking."""

import getpass
import hashlib
import os
import re
import subprocess
import unicodedata
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from msgspec import Struct

from viva_supervisor.platform import Platform
from vivad.agents.catalog.cli_setup import Folder

_NOT_FOUND = 44
_LINE = 4000  # `security -i` cuts a line at 4,096 bytes, and takes the rest for a command
_SECONDS = 10  # a locked Keychain waits for a password


class Item(Struct, frozen=True):
    """Its methods block, and raise OSError if the Keychain is locked or refuses."""

    program: str
    service: str
    account: str

    def exists(self) -> bool:
        """This reads no secret, so it works while the Keychain is locked."""
        with suppress(OSError):
            return self._ask(["find-generic-password", *self._names]) is not None
        return False

    def read(self) -> bytes | None:
        if (said := self._ask(["find-generic-password", *self._names, "-w"])) is None:
            return None
        said = said.removesuffix(b"\n")
        # What is not printable ASCII comes in hexadecimal.
        return bytes.fromhex(said.decode()) if re.fullmatch(rb"(?:[0-9a-f]{2})+", said) else said

    def write(self, content: bytes) -> None:
        """Through standard input where it fits, since arguments show in `ps`."""
        line = f'add-generic-password -U -a "{self.account}" -s "{self.service}" -X "{content.hex()}"\n'.encode()
        if len(line) <= _LINE:
            self._ask(["-i"], line)
        else:
            self._ask(["add-generic-password", "-U", *self._names, "-X", content.hex()])

    def delete(self) -> None:
        self._ask(["delete-generic-password", *self._names])

    @property
    def _names(self) -> list[str]:
        return ["-a", self.account, "-s", self.service]

    def _ask(self, arguments: list[str], given: bytes = b"") -> bytes | None:
        try:
            done = subprocess.run([self.program, *arguments], input=given, capture_output=True, timeout=_SECONDS)
        except subprocess.TimeoutExpired:
            raise OSError(f"the Keychain gave no answer in {_SECONDS} s") from None
        if done.returncode not in (0, _NOT_FOUND):  # its message may quote the secret
            raise OSError(f"`security` exited with {done.returncode}")
        return None if done.returncode else done.stdout


def show_as_empty(first_on_path: Path) -> None:
    """Claude Code saves a token in its file only if `security` says that there is no such item.

    What Apple's says under Seatbelt is not known, so a confined run gets one that finds nothing and saves nothing.
    """
    program = first_on_path / "security"
    said = "echo 'security: a confined run has no Keychain' >&2"
    program.write_text(f"#!/bin/sh\n{said}\ncase $1 in find-* | delete-*) exit {_NOT_FOUND} ;; esac\nexit 1\n")
    program.chmod(0o755)


def account_of(environ: Mapping[str, str]) -> str:
    return environ.get("USER") or getpass.getuser()


def owners_item(platform: Platform, folder: Folder, environ: Mapping[str, str]) -> Item | None:
    """Where the CLI would keep its login. A folder that was moved has an item of its own."""
    if not (platform.macos and (login := folder.login) and login.keychain):
        return None
    moved = environ.get(login.variable or "", environ.get(folder.variable))
    suffix = f"-{hashlib.sha256(os.fsencode(unicodedata.normalize('NFC', moved))).hexdigest()[:8]}" if moved else ""
    return Item(platform.security, login.keychain + suffix, account_of(environ))
