"""A laptop and a server: two homes, with a real sshd in front of the server's."""

import shutil
import subprocess
import tempfile
from contextlib import ExitStack, contextmanager
from pathlib import Path

from support.harness import Viva
from support.sshd import Sshd


@contextmanager
def server_for(laptop, **options):
    """Its daemon is not started, nor is it added. It lives in a short path, since sshd must reach its socket."""
    with ExitStack() as stack:
        root = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="viva", dir="/tmp"))).resolve()
        server = Viva(root)
        stack.callback(server.close)
        (server.owner_home / ".gitconfig").unlink()
        for profile in (".profile", ".zprofile"):  # so that a login shell finds none of this machine's agent CLIs
            (server.owner_home / profile).write_text(f"export PATH={server.env['PATH']}\n")
        (server.owner_home / ".zshenv").write_text("echo Welcome to the server\n")
        server.sshd = stack.enter_context(Sshd(server, **{"shell": shutil.which("zsh") or "/bin/sh", **options}))
        stack.callback(disconnect, laptop)
        yield server


def add(laptop, server, name="server"):
    return laptop.ctl("machine", "add", name, server.sshd.destination, "--", *server.sshd.arguments)


def disconnect(laptop):
    for control in laptop.home.glob("machines/*/*control"):
        order = ["ssh", "-F", "/dev/null", "-S", control.name, "-O", "exit", "machine"]
        subprocess.run(order, cwd=control.parent, capture_output=True)
