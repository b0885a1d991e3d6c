"""One connection to a machine, which OpenSSH keeps open and all commands share, with a forward of its socket."""

import fcntl
import os
import shlex
import subprocess
from collections.abc import Sequence
from shutil import which

from vivad.model.home_paths import home_folder, owner_socket
from vivad.protocol.machine import BEGAN, FORWARDED, READY, Machine, machine_folder
from vivad.protocol.ssh import MARK, no_ssh, ssh_argv, unreached

IDLE_SECONDS = 600
_SHARED, _WEB = "control", "web-control"


class Link:
    """ssh runs in the machine's folder and names its sockets from there, so their paths are never too long."""

    def __init__(self, machine: Machine) -> None:
        self.machine, self.folder = machine, machine_folder(home_folder(), machine.name)

    def connect(self, afresh: bool = False) -> None:
        """`afresh` leaves a connection that is there to those who use it, as when it has gone silent in a sleep."""
        there = owner_socket(self.machine.home).replace("\\", "\\\\").replace(":", "\\:")
        keep = "" if afresh else f"[ -S {FORWARDED} ] && {_order(_SHARED, 'check')} 2>/dev/null && exit"
        opening = self._opening(_SHARED, str(IDLE_SECONDS), f"./{FORWARDED}:{there}", FORWARDED)
        self._run(keep, "touch trying", *opening, f"touch {READY}; mv -f trying {BEGAN}")

    def forward_port(self, here: int, there: int) -> None:
        """On a connection of its own, which lasts while the page is not in use too."""
        self._run(*self._opening(_WEB, "yes", f"127.0.0.1:{here}:127.0.0.1:{there}"))

    def forwards_port(self) -> bool:
        return self._obeys(_WEB, "check")

    def close_port(self) -> None:
        self._obeys(_WEB, "exit")

    def close(self) -> None:
        self.close_port()
        self._obeys(_SHARED, "exit")

    def argv(self, *command: str, terminal: bool = False) -> list[str]:
        """To be run in `folder`."""
        options = ["-o", f"ControlPath={_SHARED}", "-o", "ControlMaster=no"]
        return ssh_argv(self.machine, *command, options=options, terminal=terminal)

    def for_git(self, *command: str) -> dict[str, str]:
        """The variables with which git reaches `command` there. A banner would break its protocol, so it is skipped."""
        skip = f'while read -r line && [ "$line" != {MARK} ]; do :; done; exec cat'
        through = f"cd {shlex.quote(self.folder)} && {shlex.join(self.argv(*command))} | {{ {skip}; }}"
        return {"GIT_SSH_COMMAND": f"through() {{ {through}; }}; through", "GIT_SSH_VARIANT": "simple"}

    def _opening(self, control: str, persist: str, forward: str, *stale: str) -> list[str]:
        settings = (f"ControlPath={control}", "ControlMaster=yes", f"ControlPersist={persist}")
        master = ssh_argv(self.machine, options=["-N", "-f", *(word for each in settings for word in ("-o", each))])
        return [
            # A master that is itself suspended never answers.
            f"{{ {_order(control, 'stop')} & order=$!; (sleep 1; kill $order) & limit=$!",
            "wait $order; kill $limit; } 2>/dev/null",
            shlex.join(["rm", "-f", control, *stale]),
            f"{shlex.join(master)} && {_order(control, 'forward', ['-L', forward])} || exit",
        ]

    def _run(self, *script: str) -> None:
        """One at a time. It goes on if this process ends first, so the next command finds the connection made."""
        if not which("ssh"):
            raise no_ssh()
        with open(os.path.join(self.folder, "lock"), "w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            with open(os.path.join(self.folder, "ssh.log"), "a+", errors="replace") as log:
                log.truncate(0)
                quiet = subprocess.DEVNULL
                failed = subprocess.run(
                    ["/bin/sh", "-c", "\n".join(["set -u", *script])],
                    cwd=self.folder,
                    stdin=quiet,
                    stdout=quiet,
                    stderr=log,
                    pass_fds=[lock.fileno()],  # ssh itself closes it
                    start_new_session=True,
                ).returncode
                log.seek(0)
                said = log.read()
            fcntl.flock(lock, fcntl.LOCK_UN)  # which a `sleep` of the script may still hold
        if failed:
            raise unreached(self.machine, said)

    def _obeys(self, control: str, order: str) -> bool:
        return not subprocess.run(_order(control, order), shell=True, cwd=self.folder, capture_output=True).returncode


def _order(control: str, order: str, options: Sequence[str] = ()) -> str:
    """To the master. It reads no settings, whose own forwards would else be asked for too."""
    return shlex.join(["ssh", "-F", os.devnull, "-S", control, "-O", order, *options, "machine"])
