"""The layout of Viva's home, and the lock that keeps it to one daemon."""

import fcntl
import os
from pathlib import Path

from vivad.model.errors import VivaError
from vivad.model.home_paths import home_folder, owner_socket


class Home:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.database = path / "vivad.db"
        self.socket = Path(owner_socket(str(path)))
        self.lock_file = path / "vivad.lock"
        self.log = path / "logs" / "vivad.log"
        self.backups = path / "backups"
        self.config = path / "config"
        self.runs = path / "runs"
        self.worktrees = path / "worktrees"
        self.git = path / "git"
        self.scratch = path / "scratch"
        self.caches = path / "caches"
        self.setups = path / "setups"
        self.trials = path / "trials"
        self.exports = path / "exports"
        self.attachments = path / "attachments"
        self.members = path / "members"
        self.passed = path / "passed"
        self.logins = path / "logins"
        self.keys = path / "keys"
        self.proxy = path / "proxy"
        self.channels = path / "channels"
        self.environment = path / "service-environment.json"
        self.locale = path / "locale"
        self.targets = path / "notify-targets.json"

    def create(self) -> None:
        self.path.mkdir(parents=True, exist_ok=True)
        self.path.chmod(0o700)
        for folder in (self.log.parent, self.config, self.runs):
            folder.mkdir(exist_ok=True)

    def lock(self) -> None:
        """Held until this process ends. Without it a second bind would silently take the socket."""
        descriptor = os.open(self.lock_file, os.O_RDWR | os.O_CREAT, 0o600)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise VivaError(
                "CONFLICT",
                f"a daemon is already running for {self.path}",
                "Use that one, or end it with `vivactl daemon stop`.",
            ) from None


def current_home() -> Home:
    """The one that $VIVA_HOME names."""
    return Home(Path(home_folder()))
