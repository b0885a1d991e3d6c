"""The layout of Viva's home, and the lock that keeps it to one daemon."""

import fcntl
import os
import time
from contextlib import suppress
from pathlib import Path

from vivad.model.errors import VivaError
from vivad.model.home_paths import home_folder, machines_folder, owner_socket

_LOCK_TRIES = 50


class Home:
    def __init__(self, path: Path) -> None:
        self.path = path  #: The home itself.
        self.database = path / "vivad.db"  #: The SQLite database.
        self.socket = Path(owner_socket(str(path)))  #: The owner's socket.
        self.lock_file = path / "vivad.lock"  #: Keeps the home to one daemon.
        #: The daemon's log, as JSON Lines. The proxy's `proxy.log` and each channel's lie beside it.
        self.log = path / "logs" / "vivad.log"
        self.backups = path / "backups"  #: Copies of the database.
        self.config = path / "config"  #: Your [catalogs](catalogs.md).
        self.runs = path / "runs"  #: For each run, its `output.log`, its check's, and its brief.
        self.worktrees = path / "worktrees"  #: Where tasks work.
        self.git = path / "git"  #: Viva's own git objects: uncommitted files and trial merges.
        self.scratch = path / "scratch"  #: Where tasks without a repository work.
        self.caches = path / "caches"  #: Each repository's package caches.
        self.setups = path / "setups"  #: The output of setup commands.
        self.trials = path / "trials"  #: The integration's trials.
        self.exports = path / "exports"  #: Exports that were given no folder.
        self.attachments = path / "attachments"  #: The copies of attached files.
        self.payloads = path / "payloads"  #: What triggers' requests carried.
        self.members = path / "members"  #: Each member's CLI sessions.
        self.passed = path / "passed"  #: Values of `--pass-env`, until their task is closed.
        self.logins = path / "logins"  #: The logins that runs share with you.
        self.keys = path / "keys"  #: The keys that `engine add` was given.
        self.proxy = path / "proxy"  #: What each live run may reach, and the keys that the proxy adds.
        self.channels = path / "channels"  #: Each channel's settings and socket.
        self.machines = Path(machines_folder(str(path)))  #: Each other machine: its address, and the sockets to it.
        self.pool = path / "pool"  #: The pool that this machine leads: its machines, and the sockets to them.
        self.guests = path / "guests"  #: What this machine runs for a pool that another leads.
        self.environment = path / "service-environment.json"  #: What `autostart enable` saved of your shell.
        self.locale = path / "locale"  #: The language of your last terminal.
        self.targets = path / "notify-targets.json"  #: Where notifications go.

    @property
    def copies(self) -> Path:
        """Of the repositories that another machine sends. Runs must read them, so they lie beside the home."""
        return self.path.with_name(f"{self.path.name}-copies")

    def create(self) -> None:
        self.path.mkdir(parents=True, exist_ok=True)
        self.path.chmod(0o700)
        for folder in (self.log.parent, self.config, self.runs):
            folder.mkdir(exist_ok=True)

    def lock(self) -> None:
        """Held until this process ends. Without it a second bind would silently take the socket."""
        descriptor = os.open(self.lock_file, os.O_RDWR | os.O_CREAT, 0o600)
        # A child that a killed daemon was just starting holds the lock until it has become its own program.
        for _ in range(_LOCK_TRIES):
            with suppress(BlockingIOError):
                return fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            time.sleep(0.02)
        hint = "Use that one, or end it with `vivactl daemon stop`."
        raise VivaError("CONFLICT", f"a daemon is already running for {self.path}", hint)


def current_home() -> Home:
    """The one that $VIVA_HOME names."""
    return Home(Path(home_folder()))
