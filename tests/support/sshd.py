"""A real sshd of the test's own, with its own keys, config and account. Nothing of ~/.ssh is read or written."""

import getpass
import os
import shlex
import socket
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import psutil

from support.harness import BIN, until
from vivad.protocol.ssh import new_machine

_PLACES = (Path("/usr/sbin/sshd"), Path(__file__).parents[2] / ".tools/openssh/bin/sshd")
_OWN_ACCOUNT = sys.platform == "linux"


class Sshd:
    """It logs in to the HOME, VIVA_HOME and PATH of `viva`, a `Viva` of the harness, with `vivactl` in ~/.local/bin.

    `prefix` is a command that it runs under, such as `nsenter`; give `address` with it. On Linux, `shell` is the login
    shell: there it runs in a user namespace with a passwd file of its own, since as root it would need an account.
    """

    def __init__(self, viva, prefix=(), address="127.0.0.1", port=None, shell="/bin/sh", installed=True):
        self.viva, self.prefix, self.address, self.port = viva, list(prefix), address, port or _free_port()
        self.folder = viva.root / "sshd"
        self.folder.mkdir()
        self.log, self.process = self.folder / "log", None
        self.user = "owner" if _OWN_ACCOUNT else getpass.getuser()
        self.destination = f"{self.user}@{address}"
        for name in ("host", "key"):
            subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", self.folder / name], check=True)
        (self.folder / "known_hosts").write_text(f"tested {(self.folder / 'host.pub').read_text()}")
        (self.folder / "passwd").write_text(f"owner:x:1000:1000::{viva.owner_home}:{shell}\n")
        (self.folder / "group").write_text("owner:x:1000:\n")
        self.config = self.folder / "ssh_config"
        self._write_client_config()
        self.arguments = ["-F", str(self.config)]  # for ssh, before the destination
        if installed:
            self.install()

    def install(self):
        (self.viva.owner_home / ".local/bin").mkdir(parents=True, exist_ok=True)
        (self.viva.owner_home / ".local/bin/vivactl").symlink_to(BIN / "vivactl")

    def machine(self, name="server"):
        """As `machine add` would store it."""
        found = new_machine(name, [*self.arguments, self.destination])
        return found._replace(program=str(BIN / "vivactl"), home=str(self.viva.home))

    def start(self):
        program = next((each for each in _PLACES if each.exists()), None)
        assert program, "there is no sshd: scripts/sshd gets one"
        variables = " ".join(f'"{name}={value}"' for name, value in self.viva.env.items())
        (self.folder / "config").write_text(
            f'ListenAddress {self.address}:{self.port}\nHostKey "{self.folder}/host"\nPidFile none\n'
            f'AuthorizedKeysFile "{self.folder}/key.pub"\nAuthenticationMethods publickey\nStrictModes no\n'
            f"PermitUserRC no\nPrintMotd no\nMaxStartups 100\nSetEnv {variables}\n"
        )
        own = ["bwrap", "--unshare-user", "--uid", "1000", "--gid", "1000", "--bind", "/", "/", "--dev", "/dev"]
        own += [word for name in ("passwd", "group") for word in ("--ro-bind", self.folder / name, f"/etc/{name}")]
        command = [*self.prefix, *(own if _OWN_ACCOUNT else []), program.resolve(), "-De", "-f", self.folder / "config"]
        with self.log.open("w") as log:
            self.process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stderr=log, env={"PATH": os.defpath})
        until(lambda: "Server listening" in self.log.read_text() or self.process.poll() is not None)
        assert self.process.poll() is None, f"{shlex.join(map(str, command))}\n{self.log.read_text()}"
        return self

    def processes(self):
        """The listener and its connections, without the commands that they run."""
        with suppress(psutil.NoSuchProcess):
            top = psutil.Process(self.process.pid)
            return [top, *(each for each in top.children(recursive=True) if _is_sshd(each))]
        return []

    def freeze(self):
        """As a link that drops every packet: nothing is refused, and nothing answered."""
        self._each(psutil.Process.suspend)

    def thaw(self):
        self._each(psutil.Process.resume)

    def stop(self):
        """Every connection is cut too. `start` brings it back on the same port."""
        if self.process:
            self.freeze()
            killed = self._each(psutil.Process.kill)
            self.process.wait()
            until(lambda: not any(map(_is_alive, killed)))
            self.process = None

    def _each(self, act):
        found = self.processes()
        for process in found:
            with suppress(psutil.NoSuchProcess):
                act(process)
        return found

    def _write_client_config(self):
        self.config.write_text(
            f'Port {self.port}\nIdentityFile "{self.folder}/key"\nIdentitiesOnly yes\nIdentityAgent none\n'
            f'HostKeyAlias tested\nUserKnownHostsFile "{self.folder}/known_hosts"\nGlobalKnownHostsFile /dev/null\n'
            "StrictHostKeyChecking yes\nUpdateHostKeys no\n"
        )

    def __enter__(self):
        return self.start()

    def __exit__(self, *details):
        self.stop()


def _is_sshd(process):
    with suppress(psutil.NoSuchProcess):
        return process.name().startswith("sshd")


def _is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE


def _free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]
