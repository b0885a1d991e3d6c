"""Starts real daemons by forking a process that has imported them, which saves most of a start's time."""

import json
import os
import select
import signal
import socket
import subprocess
import sys
from contextlib import suppress
from functools import cache


class Daemon:
    """The part of `subprocess.Popen` that tests use."""

    def __init__(self, env, cwd):
        self._news, theirs = socket.socketpair()
        with theirs:
            socket.send_fds(_parent()[1], [json.dumps([env, str(cwd)]).encode()], [theirs.fileno(), 1, 2])
        self.returncode = None
        self.pid = self._hear()

    def _hear(self):
        return int.from_bytes(self._news.recv(4, socket.MSG_WAITALL), signed=True)

    def poll(self, within=0):
        if self.returncode is None:
            poller = select.poll()
            poller.register(self._news, select.POLLIN)
            if poller.poll(within and within * 1000):
                self.returncode = self._hear()
                self._news.close()
        return self.returncode

    def wait(self, timeout=None):
        if self.poll(timeout) is None:
            raise subprocess.TimeoutExpired("vivad", timeout)
        return self.returncode

    def send_signal(self, number):
        if self.poll() is None:
            with suppress(ProcessLookupError):
                os.kill(self.pid, number)

    def terminate(self):
        self.send_signal(signal.SIGTERM)

    def kill(self):
        self.send_signal(signal.SIGKILL)


@cache
def _parent():
    """It ends with this process."""
    ours, theirs = socket.socketpair()
    with theirs:
        env = {"PATH": os.defpath, "LANG": "C.UTF-8", "HOME": "/nonexistent"}
        return subprocess.Popen([sys.executable, "-P", __file__, "vivad"], stdin=theirs, env=env, cwd="/"), ours


def _serve():
    import gc

    from vivad.app.main import main

    gc.freeze()
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    requests = socket.socket(fileno=os.dup(0))
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    while (request := socket.recv_fds(requests, 1 << 16, 3))[0]:
        (env, cwd), (news, output, errors) = json.loads(request[0]), request[1]
        if not os.fork():
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)
            requests.close()
            if pid := os.fork():
                os.write(news, pid.to_bytes(4))
                with suppress(OSError):
                    os.write(news, os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]).to_bytes(4, signed=True))
                os._exit(0)
            os.dup2(output, 1)
            os.dup2(errors, 2)
            for descriptor in request[1]:
                os.close(descriptor)
            os.chdir(cwd)
            os.environ.clear()
            os.environ.update(env)
            sys.argv = ["vivad"]
            return main()
        for descriptor in request[1]:
            os.close(descriptor)
    return None


if __name__ == "__main__":
    _serve()
