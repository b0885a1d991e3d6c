"""A first machine and others, each a real daemon behind a real sshd, with a real Temporal."""

import tempfile
from contextlib import ExitStack, suppress
from pathlib import Path

import psutil

from support.harness import Viva, until
from support.sshd import Sshd
from vivad.git.layout import remove_tree
from vivad.protocol.machine import store_machine

TEMPORAL = Path(__file__).parents[2] / ".tools/temporal/bin/temporal"
_IMPATIENT = ("-o", "ServerAliveInterval=1", "-o", "ServerAliveCountMax=4", "-o", "ConnectTimeout=4")


class Pool(ExitStack):
    """Its homes are in a folder with a short path, since SSH forwards sockets in them."""

    def __init__(self):
        super().__init__()
        self.root = Path(tempfile.mkdtemp(prefix="pool")).resolve()
        self.callback(remove_tree, self.root)
        self.first, self.machines, self.sshds = self._viva("here"), {}, {}

    def machine(self, name, prefix=(), address="127.0.0.1"):
        """Known to the first machine, with its daemon not yet started."""
        viva = self.machines[name] = self._viva(name)
        viva.daemon = [*prefix, *viva.daemon]
        sshd = self.sshds[name] = self.enter_context(Sshd(viva, prefix, address))
        machine = sshd.machine(name)
        store_machine(str(self.first.home), machine._replace(ssh_arguments=(*machine.ssh_arguments, *_IMPATIENT)))
        return viva

    def start(self):
        self.first.call("pool.start", temporal=str(TEMPORAL))
        for name in self.machines:
            self.first.call("pool.add", name=name)

    def state(self, name):
        return next(each["state"] for each in self.first.call("pool.status")["machines"] if each["name"] == name)

    def await_state(self, name, state):
        until(lambda: self.state(name) == state)

    def helpers(self, viva, word):
        """The daemon's own processes that have this word among their arguments."""
        found = []
        for process in psutil.Process(viva.process.pid).children(recursive=True):
            with suppress(psutil.Error):
                found += [process] * (word in process.cmdline() and process.name() != "sh")
        return found

    def _viva(self, name):
        viva = Viva(self.root / name)
        self.callback(viva.close)
        return viva
