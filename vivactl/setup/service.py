"""What systemd and launchd have in common: one file that describes the daemon of one home."""

import hashlib
import os
import shlex
import subprocess
import sys
from abc import ABC, abstractmethod
from pathlib import Path
from string import Template
from typing import ClassVar, Literal

from vivactl.client import Refusal
from vivad.model.home_paths import home_folder
from vivad.model.shipped import shipped

Platform = Literal["systemd", "launchd"]
PATIENCE = 60


class Service(ABC):
    platform: ClassVar[Platform]
    suffix: ClassVar[str]
    home_entry: ClassVar[str]  # how the file names its home
    remedy: ClassVar[str]

    def __init__(self, folder: Path) -> None:
        """The first home gets the plain name. A second gets its own, and so never takes over the first one's file."""
        self.home = home_folder()
        plain = folder / f"vivad{self.suffix}"
        own = plain.with_stem(f"vivad-{hashlib.sha256(os.fsencode(self.home)).hexdigest()[:8]}")
        entry = os.fsencode(self.home_entry.format(self.escape(self.home)))
        self.path = own if own.exists() or (plain.exists() and entry not in plain.read_bytes()) else plain

    @property
    def installed(self) -> bool:
        return self.path.exists()

    @property
    def outdated(self) -> bool:
        """Whether this installation of Viva would write another file."""
        return self.installed and os.fsdecode(self.path.read_bytes()) != self.definition()

    def words(self) -> dict[str, str]:
        """For the gaps that only its own template has."""
        return {}

    def definition(self) -> str:
        template = Template((shipped(self.platform) / f"vivad{self.suffix}").read_text("utf-8"))
        return template.substitute(
            self.words(), name=self.path.stem, python=self.escape(sys.executable), home=self.escape(self.home)
        )

    def write(self) -> None:
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            self.path.write_bytes(os.fsencode(self.definition()))
            self.path.chmod(0o644)  # launchd refuses a file that others may write
        except OSError as error:
            message = f"{self.path} cannot be written: {error.strerror}"
            raise Refusal("UNAVAILABLE", message, "Check that folder and the free space.") from None

    def ask(self, *argv: str) -> subprocess.CompletedProcess[str]:
        try:
            return subprocess.run(
                argv, stdin=subprocess.DEVNULL, capture_output=True, errors="replace", timeout=PATIENCE, check=False
            )
        except FileNotFoundError:
            return subprocess.CompletedProcess(argv, 127, "", f"there is no {argv[0]} on the PATH")
        except (OSError, subprocess.TimeoutExpired) as error:
            return subprocess.CompletedProcess(argv, 127, "", str(error))

    def order(self, *argv: str) -> None:
        if (done := self.ask(*argv)).returncode:
            raise Refusal("UNAVAILABLE", f"`{shlex.join(argv)}` failed: {done.stderr.strip()}", self.remedy)

    @staticmethod
    @abstractmethod
    def escape(text: str) -> str: ...

    @abstractmethod
    def require(self) -> None:
        """Refuse if the service manager does not answer."""

    @abstractmethod
    def enable(self) -> None: ...

    @abstractmethod
    def disable(self) -> None: ...

    @abstractmethod
    def start(self) -> None: ...

    @abstractmethod
    def stop(self) -> None: ...

    @abstractmethod
    def knows_daemon(self) -> bool:
        """Whether the manager reports on the unit at all, running or not."""

    @abstractmethod
    def pid(self) -> int | None:
        """Of the daemon, if the service manager runs it."""

    @abstractmethod
    def starts(self) -> Literal["boot", "login"] | None:
        """None if the service manager will not start it."""
