"""The first machine's SSH connection to another, with forwards both ways. It is made again whenever it breaks."""

import asyncio
import os
import shlex
import time
import zlib
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from subprocess import PIPE

from vivad import __version__
from vivad.model.errors import VivaError
from vivad.model.home import Home
from vivad.model.home_paths import owner_socket
from vivad.model.language import english
from vivad.model.record import seconds_of, stamp
from vivad.pool.line import Line
from vivad.pool.messages import Capacity, Done, Forget, Hello, Watch, Welcome
from vivad.protocol.address import SOCKET_PATH_LIMIT
from vivad.protocol.machine import Machine, stored_machine
from vivad.protocol.pool import Temporal
from vivad.protocol.ssh import MARK, no_ssh, ssh_argv, unreached
from vivad.runner.runner import OutOfReach
from vivad.system.component import component

_SOONEST, _LATEST = 0.2, 15.0  # seconds between tries
_TO_CONNECT = 40.0
_GIT_AT_ONCE = 6  # sshd allows ten sessions on a connection
# It ends with its input, so also with this daemon, and ssh ends with it.
_STAY = 'cat >/dev/null; rm -f "$0" "$1"'


@component
class Link:
    home: Home
    name: str
    pool: str
    temporal: Temporal
    claims: Path  # the socket for its worker
    changed: Callable[["Link"], None]
    leftovers: Callable[["Link", Welcome], Forget]  # what it holds that is no longer wanted

    def __post_init__(self) -> None:
        self.line: Line | None = None  # while it is in reach
        self.capacity: Capacity | None = None  # as last heard
        self.failure: VivaError | None = None  # why it is out of reach; None until a try has failed
        self.since, self.root = stamp(), ""
        self.git_turns = asyncio.Semaphore(_GIT_AT_ONCE)
        self.news = asyncio.Event()
        # A socket's path is short, so ssh is given it from the home.
        self._stem = f"{self.home.pool.name}/{zlib.crc32(self.name.encode()):08x}"
        self.door = self.home.path / f"{self._stem}.door"

    def git_environment(self) -> dict[str, str]:
        """With it, git takes `pool:PATH` for that path there, and uses this connection."""
        ssh = shlex.join(ssh_argv(self._machine, options=["-S", f"./{self._stem}.ssh"]))
        command = f'there() {{ cd {shlex.quote(str(self.home.path))} && exec {ssh} "$2"; }}; there'
        return {"GIT_SSH_COMMAND": command, "GIT_SSH_VARIANT": "simple"}

    async def keep(self) -> None:
        while True:
            try:
                async with self._connection() as (line, hello):
                    await self._serve(line, hello)
            except (OutOfReach, OSError) as error:
                hint = english(
                    f"Work that is there goes on. If it has restarted: `vivactl --machine {self.name} daemon start`."
                )
                self._lose(VivaError("UNAVAILABLE", english(f"{self.name} does not answer: {error}"), hint))
            except VivaError as error:
                self._lose(error)
            await asyncio.sleep(min(_SOONEST + (time.time() - seconds_of(self.since)) / 8, _LATEST))

    async def _serve(self, line: Line, hello: Hello) -> None:
        welcome = await line.ask(hello, Welcome)
        with suppress(VivaError):  # before anything new is sent, since a run that was given up may still be writing
            await line.ask(self.leftovers(self, welcome), Done)
        self.capacity = await line.ask(Watch(None), Capacity)
        self.line, self.failure, self.since, self.root = line, None, stamp(), welcome.root
        while True:
            self._tell()
            await asyncio.sleep(0.02)  # whatever it answers, and however fast
            self.capacity = await line.ask(Watch(self.capacity), Capacity)

    def _lose(self, failure: VivaError) -> None:
        if self.failure is None:
            self.since = stamp()
        self.line, self.failure = None, failure
        self._tell()

    def _tell(self) -> None:
        self.news.set()
        self.news.clear()
        self.changed(self)

    @asynccontextmanager
    async def _connection(self) -> AsyncIterator[tuple[Line, Hello]]:
        machine = self._machine = stored_machine(str(self.home.path), self.name)
        there = f"{machine.home}/pool-{os.urandom(3).hex()}"  # new, since sshd binds over no old socket
        hello = Hello(self.pool, self.name, __version__, self.temporal, f"{there}.c", f"{there}.d")
        ssh = await self._start_ssh(machine, hello)
        said = asyncio.create_task(_last_words(ssh))
        line = None
        try:
            if not await _logged_in(ssh):
                await asyncio.wait([said], timeout=1)
                raise unreached(
                    machine, said.result() if said.done() else english(f"nothing came in {_TO_CONNECT:g} s")
                )
            line = Line(self.name, self.home.path / f"{self._stem}.sock")
            try:
                yield line, hello
            except OutOfReach:
                self.line = None
                if (await asyncio.wait([said], timeout=0.1))[0]:  # It is ssh that has ended.
                    raise unreached(machine, said.result()) from None
                raise
        finally:
            self.line = None
            if line:
                line.close(english("the link was closed"))
            said.cancel()
            assert ssh.stdin
            ssh.stdin.close()
            with suppress(ProcessLookupError):
                ssh.kill()
            await ssh.wait()

    async def _start_ssh(self, machine: Machine, hello: Hello) -> asyncio.subprocess.Process:
        if len(os.fsencode(hello.door)) > SOCKET_PATH_LIMIT:
            message = f"Viva's home on {self.name} has too long a path for SSH to forward a socket in it"
            raise VivaError("INVALID", message, f"Give it a home of {SOCKET_PATH_LIMIT - 14} bytes at most.")
        for suffix in ("sock", "ssh"):
            (self.home.path / f"{self._stem}.{suffix}").unlink(missing_ok=True)
        options = ["-M", "-S", f"./{self._stem}.ssh", "-o", "ControlPersist=no", "-o", "StreamLocalBindMask=0177"]
        options += ["-L", f"./{self._stem}.sock:[{owner_socket(machine.home)}]"]
        options += ["-R", f"[{hello.claims}]:./{self.claims.relative_to(self.home.path)}"]
        options += ["-R", f"[{hello.door}]:./{self._stem}.door"]
        argv = ssh_argv(machine, "/bin/sh", "-c", _STAY, hello.claims, hello.door, options=options)
        try:
            return await asyncio.create_subprocess_exec(
                *argv, cwd=self.home.path, stdin=PIPE, stdout=PIPE, stderr=PIPE, start_new_session=True
            )
        except FileNotFoundError:
            raise no_ssh() from None


async def _logged_in(ssh: asyncio.subprocess.Process) -> bool:
    """Then its forwards stand too."""
    assert ssh.stdout
    with suppress(TimeoutError, EOFError, asyncio.LimitOverrunError):
        return bool(await asyncio.wait_for(ssh.stdout.readuntil(f"\n{MARK}\n".encode()), _TO_CONNECT))
    return False


async def _last_words(ssh: asyncio.subprocess.Process) -> str:
    assert ssh.stderr
    said = b""
    while chunk := await ssh.stderr.read(4096):
        said = (said + chunk)[-4096:]
    return said.decode(errors="replace")
