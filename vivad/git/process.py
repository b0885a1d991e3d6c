"""One git process, with no prompt and a time limit. Use `git.git`, which also turns the hooks off."""

import asyncio
import contextlib
import errno
import os
import re
import signal
from collections.abc import Mapping, Sequence
from pathlib import Path

import msgspec

from vivad.git.layout import common_dir
from vivad.model.errors import VivaError

TIME_LIMIT = 120.0
OUTPUT_LIMIT = 64 << 20

_SETTINGS = {
    "core.fsmonitor": "false",
    "core.untrackedCache": "false",
    "core.splitIndex": "false",
    "core.sparseCheckout": "false",
    "core.ignoreStat": "false",
    "core.quotePath": "false",
    "i18n.logOutputEncoding": "UTF-8",
    "log.showSignature": "false",
    "maintenance.auto": "false",
    "protocol.ext.allow": "never",
    "submodule.recurse": "false",
}
# Other GIT_ variables would point git at whatever repository the daemon was started from.
INHERITED = (
    *("GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM", "GIT_CONFIG_NOSYSTEM", "GIT_EXEC_PATH"),
    *("GIT_SSH", "GIT_SSL_", "GIT_PROXY_", "GIT_LFS_", "GIT_AUTHOR_", "GIT_COMMITTER_"),
)
_UNATTENDED = {
    "GIT_TERMINAL_PROMPT": "0",
    "GIT_ASKPASS": "",
    "SSH_ASKPASS_REQUIRE": "never",
    "GCM_INTERACTIVE": "never",
    "GIT_EDITOR": "false",
    "GIT_OPTIONAL_LOCKS": "0",
    "LC_ALL": "C",
}


class Output(msgspec.Struct, frozen=True):
    code: int
    stdout: bytes
    stderr: str
    truncated: bool

    @property
    def text(self) -> str:
        return self.stdout.decode(errors="replace").rstrip("\n")

    @property
    def cause(self) -> str:
        """Git's complaint on one line. It can quote a URL, so any login is taken out."""
        lines = [line.strip() for line in self.stderr.splitlines() if line.strip() and not line.startswith("hint:")]
        return without_logins("; ".join(lines))[:600] or f"exit code {self.code}"


_NO_PROCESSES = re.compile(
    r"(?m)^(error|fatal): (cannot fork|unable to (fork|create thread)).*: Resource temporarily unavailable$"
)


def without_logins(text: str) -> str:
    return re.sub(r"(https?://)[^/@\s]+@", r"\1", text)


async def run_git(
    repository: Path | None,
    *args: str | Path,
    ok: tuple[int, ...] | None = (0,),
    stdin: bytes = b"",
    config: Mapping[str, str] = {},
    env: Mapping[str, str] = {},
    seconds: float = TIME_LIMIT,
    keep: int | None = None,
    holding: Sequence[int] = (),
) -> Output:
    if repository:
        common_dir(repository)  # or git would look for a repository in the folders above
    else:
        env = {"GIT_DIR": os.devnull, **env}
    try:
        process = await asyncio.create_subprocess_exec(
            "git",
            *args,
            cwd=env.get("GIT_WORK_TREE", repository or "/"),
            env=environment(config) | dict(env),
            stdin=asyncio.subprocess.PIPE if stdin else asyncio.subprocess.DEVNULL,
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.PIPE,
            start_new_session=True,  # no terminal for ssh to ask on, and one group to end
            pass_fds=holding,
        )
    except OSError as error:
        raise VivaError(
            "UNAVAILABLE", f"git cannot be run: {error}", "Install git 2.39 or later on the daemon's PATH."
        ) from error
    try:
        async with asyncio.timeout(seconds):
            output = await _communicate(process, stdin, keep or OUTPUT_LIMIT)
    except TimeoutError:
        raise VivaError(
            "UNAVAILABLE",
            f"git {args[0]} took more than {seconds:g} s in {repository}",
            "Check the disk and the network, then try again.",
        ) from None
    finally:
        await _see_out(process)
    if output.truncated and keep is None:
        raise VivaError(
            "TOO_LARGE",
            f"git {args[0]} printed more than {OUTPUT_LIMIT >> 20} MiB in {repository}",
            "Add generated files to .gitignore.",
        )
    if output.code and (short := _NO_PROCESSES.search(output.stderr)):
        raise BlockingIOError(errno.EAGAIN, f"git {args[0]} failed in {repository}: {short[0]}")
    if ok is not None and output.code not in ok and not output.truncated:
        raise VivaError(
            "UNAVAILABLE",
            f"git {args[0]} failed in {repository}: {output.cause}",
            "Put right what git reports, then try again.",
        )
    return output


def config_parameters(config: Mapping[str, str]) -> str:
    """Settings as `git -c` hands them on in GIT_CONFIG_PARAMETERS, where a key may also hold `=`."""

    def quote(text: str) -> str:
        return "'" + text.replace("'", "'\\''") + "'"

    return " ".join(f"{quote(key)}={quote(value)}" for key, value in config.items())


def environment(config: Mapping[str, str]) -> dict[str, str]:
    env = {key: value for key, value in os.environ.items() if not key.startswith("GIT_") or key.startswith(INHERITED)}
    # A relative or empty entry would find programs and libraries in the worktree.
    for name in env.keys() & {"PATH", "LD_LIBRARY_PATH"}:
        env[name] = os.pathsep.join(filter(os.path.isabs, env[name].split(os.pathsep)))
    return env | _UNATTENDED | {"GIT_CONFIG_PARAMETERS": config_parameters({**_SETTINGS, **config})}


async def _communicate(process: asyncio.subprocess.Process, stdin: bytes, limit: int) -> Output:
    async def read(stream: asyncio.StreamReader | None) -> bytes:
        assert stream
        data = bytearray()
        while chunk := await stream.read(1 << 18):
            data += chunk
            if len(data) > limit and stream is process.stdout:
                _signal(process, signal.SIGTERM)
            del data[limit + 1 :]
        return bytes(data)

    if process.stdin:
        process.stdin.write(stdin)
        process.stdin.close()
    stdout, stderr = await asyncio.gather(read(process.stdout), read(process.stderr))
    return Output(await process.wait(), stdout[:limit], stderr.decode(errors="replace"), len(stdout) > limit)


async def _see_out(process: asyncio.subprocess.Process) -> None:
    for number in (signal.SIGTERM, signal.SIGKILL):  # TERM first, so that git removes its lock files
        if process.returncode is None:
            _signal(process, number)
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(process.wait(), 2)


def _signal(process: asyncio.subprocess.Process, number: int) -> None:
    # macOS answers EPERM for a group of zombies.
    if process.returncode is None:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, number)
