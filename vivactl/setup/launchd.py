"""The daemon as a LaunchAgent. It runs in the owner's login session, where the CLIs can reach the Keychain."""

import html
import os
import re
import time
from pathlib import Path
from typing import Literal

from vivactl.setup.service import PATIENCE, Service


class Launchd(Service):
    platform = "launchd"
    suffix = ".plist"
    home_entry = "<string>{}</string>"
    remedy = (
        "Log in at the Mac's screen, and allow Viva's Python under System Settings > General > Login Items. "
        "`vivactl autostart disable` does without launchd."
    )

    def __init__(self) -> None:
        super().__init__(Path.home() / "Library" / "LaunchAgents")
        self._logs = Path.home() / "Library" / "Logs"  # launchd makes it if need be
        self._domain = f"gui/{os.getuid()}"
        self._target = f"{self._domain}/{self.path.stem}"

    @staticmethod
    def escape(text: str) -> str:
        return html.escape(text, quote=False)

    def words(self) -> dict[str, str]:
        return {"logs": self.escape(str(self._logs))}

    def require(self) -> None:
        self.order("launchctl", "print", self._domain)

    def enable(self) -> None:
        self.write()
        self.order("launchctl", "enable", self._target)

    def disable(self) -> None:
        self.path.unlink()

    def start(self) -> None:
        if self.knows_daemon():
            self.order("launchctl", "kickstart", self._target)
        else:
            self.order("launchctl", "bootstrap", self._domain, str(self.path))

    def stop(self) -> None:
        """Only unloading stops a job that is kept alive. `bootout` may return before the job has gone."""
        self.ask("launchctl", "bootout", self._target)
        deadline = time.monotonic() + PATIENCE
        while self.knows_daemon() and time.monotonic() < deadline:
            time.sleep(0.1)

    def knows_daemon(self) -> bool:
        return " = " in self.ask("launchctl", "print", self._target).stdout

    def pid(self) -> int | None:
        found = re.search(r"^\s*pid = (\d+)$", self.ask("launchctl", "print", self._target).stdout, re.MULTILINE)
        return int(found[1]) if found else None

    def starts(self) -> Literal["login"] | None:
        listed = self.ask("launchctl", "print-disabled", self._domain).stdout
        return None if re.search(rf'"{self.path.stem}" => (disabled|true)', listed) else "login"
