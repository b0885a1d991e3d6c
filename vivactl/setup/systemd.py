"""The daemon as a systemd user unit."""

import os
import re
from pathlib import Path
from typing import Literal

from vivactl.setup.service import Service

_SYSTEMCTL = ("systemctl", "--user")
_ESCAPES = str.maketrans({"\\": "\\\\", '"': '\\"', "%": "%%", "\n": "\\n", "\r": "\\r"})


class Systemd(Service):
    platform = "systemd"
    suffix = ".service"
    home_entry = '"VIVA_HOME={}"'
    remedy = (
        "See `journalctl --user -u 'vivad*'`. systemd's user instance needs a real login, by ssh or a desktop; "
        "`su`, `sudo` and most containers give none. With autostart disabled, `vivactl daemon start` does without it."
    )

    def __init__(self) -> None:
        super().__init__(Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config", "systemd", "user"))

    @staticmethod
    def escape(text: str) -> str:
        return text.translate(_ESCAPES)

    def words(self) -> dict[str, str]:
        """Each run gets a cgroup beside the daemon's. Before systemd 254, those would keep the unit from restarting."""
        version = re.search(r"\d+", self.ask("systemctl", "--version").stdout)
        return {
            "delegation": "Delegate=memory pids\nDelegateSubgroup=daemon\n" * bool(version and int(version[0]) >= 254)
        }

    def require(self) -> None:
        self.order(*_SYSTEMCTL, "show", "--property=Version")

    def enable(self) -> None:
        self.write()
        # By its path, since the manager may not share this shell's XDG_CONFIG_HOME. This also reloads the units.
        self.order(*_SYSTEMCTL, "enable", str(self.path))
        if not self._lingers():  # If this is refused, the daemon starts at login, and `starts` says so.
            self.ask("loginctl", "--no-ask-password", "enable-linger", str(os.getuid()))

    def disable(self) -> None:
        """Lingering stays on: other units, and running agents, may depend on it."""
        self.ask(*_SYSTEMCTL, "disable", self.path.name)
        self.path.unlink()
        (self.path.parent / "default.target.wants" / self.path.name).unlink(missing_ok=True)  # if no manager answered
        self.ask(*_SYSTEMCTL, "daemon-reload")

    def start(self) -> None:
        self.order(*_SYSTEMCTL, "start", "--no-block", self.path.name)

    def stop(self) -> None:
        self.ask(*_SYSTEMCTL, "stop", self.path.name)

    def knows_daemon(self) -> bool:
        return self._main_pid().isdigit()

    def pid(self) -> int | None:
        return (int(pid) or None) if (pid := self._main_pid()).isdigit() else None

    def starts(self) -> Literal["boot", "login"] | None:
        if self.ask(*_SYSTEMCTL, "is-enabled", self.path.name).returncode:
            return None
        return "boot" if self._lingers() else "login"

    def _main_pid(self) -> str:
        return self.ask(*_SYSTEMCTL, "show", "--property=MainPID", "--value", self.path.name).stdout.strip()

    def _lingers(self) -> bool:
        asked = self.ask("loginctl", "show-user", str(os.getuid()), "--property=Linger", "--value")
        return asked.stdout.strip() == "yes"
