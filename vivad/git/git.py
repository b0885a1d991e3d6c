"""The one way that the daemon runs git: with no hook, no prompt and a time limit.

Call it on the owner's repository only. A task's worktree is read through `inspection.inspect`, which gives git a
folder of Viva's making in place of the one that the run could write.
"""

import asyncio
import contextlib
import errno
import os
import re
import signal
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextvars import ContextVar
from pathlib import Path
from types import MappingProxyType

import msgspec

from vivad.git.layout import OBJECT_ID, common_dir
from vivad.model.errors import VivaError

TIME_LIMIT = 120.0
CHECKOUT_TIME_LIMIT = 1800.0
OUTPUT_LIMIT = 64 << 20

# Leaves out of a walk whatever the owner's own branches, tags and remotes hold.
NOT_THE_OWNERS = ("--not", "--exclude=viva/*", "--branches", "--exclude=*/viva/*", "--remotes", "--tags")
# A diff runs no program that an attribute names, and does not enter a submodule.
PLAIN_DIFF = ("--no-ext-diff", "--no-textconv", "--no-color", "--submodule=short", "--find-renames")

_SETTINGS = {
    "core.hooksPath": os.devnull,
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
_QUESTIONS = {"for-each-ref", "rev-parse", "rev-list", "merge-base", "log"}
_answers: ContextVar[dict[object, Output] | None] = ContextVar("answers", default=None)
_stores: ContextVar[Mapping[Path, Path | None]] = ContextVar("stores", default=MappingProxyType({}))
# These never see Viva's own objects: a ref of the owner's must not name what only that store has.
_OF_THE_OWNERS = {"fetch", "update-ref", "branch", "tag", "merge", "commit", "worktree", "gc", "repack"}


def is_recent_enough(version: str) -> bool:
    """`merge-tree --stdin` came with git 2.39."""
    return [int(number) for number in re.findall(r"\d+", version)[:2]] >= [2, 39]


def without_logins(text: str) -> str:
    return re.sub(r"(https?://)[^/@\s]+@", r"\1", text)


@contextlib.contextmanager
def one_moment() -> Iterator[None]:
    """For a survey of many branches, which changes none: git is asked each question about refs or history once."""
    token = _answers.set({})
    try:
        yield
    finally:
        _answers.reset(token)


@contextlib.contextmanager
def writing_to(repository: Path, objects: Path | None) -> Iterator[None]:
    """Where git keeps the repository's new objects for now. None is the repository itself."""
    token = _stores.set({**_stores.get(), repository: objects})
    try:
        yield
    finally:
        _stores.reset(token)


async def git(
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
    """Run git. An exit code outside `ok` is an error, unless `ok` is None.

    `keep` cuts the output at that many bytes. `holding` names locks that must last as long as git does.
    """
    if repository:
        common_dir(repository)  # or git would look for a repository in the folders above
    else:
        env = {"GIT_DIR": os.devnull, **env}
    answers = _answers.get() if args[0] in _QUESTIONS and not env else None
    objects = _stores.get().get(repository) if repository and args[0] not in _OF_THE_OWNERS else None
    question = repository, objects, args, ok, stdin
    if answers and question in answers:
        return answers[question]
    if objects:
        env = {"GIT_OBJECT_DIRECTORY": str(objects), **env}
    try:
        process = await asyncio.create_subprocess_exec(
            "git",
            *args,
            cwd=env.get("GIT_WORK_TREE", repository or "/"),
            env=_environment({**_SETTINGS, **config}) | dict(env),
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
    if answers is not None:
        answers[question] = output
    return output


async def resolve(repository: Path, revision: str) -> str | None:
    """The commit that a name stands for."""
    found = await git(repository, "rev-parse", "-q", "--verify", "--end-of-options", f"{revision}^{{commit}}", ok=None)
    return found.text if found.code == 0 else None


async def commits_among(repository: Path, texts: Iterable[str]) -> set[str]:
    """Those of these texts, which a run may have written, that are the id of a commit."""
    ids = "".join(f"{text}\n" for text in texts if OBJECT_ID.fullmatch(text))
    kinds = await git(repository, "cat-file", "--batch-check=%(objectname) %(objecttype)", stdin=ids.encode())
    return {line.removesuffix(" commit") for line in kinds.text.split("\n") if line.endswith(" commit")}


async def is_ancestor(repository: Path, older: str, newer: str) -> bool:
    return older == newer or (await git(repository, "merge-base", "--is-ancestor", older, newer, ok=(0, 1))).code == 0


async def holds_members_work(repository: Path, commit: str, *paths: str) -> bool:
    """Whether `commit` has history, of these paths if any, that no branch or tag of the owner's has."""
    return bool((await git(repository, "rev-list", "-1", commit, *NOT_THE_OWNERS, "--", *paths)).text)


def config_parameters(config: Mapping[str, str]) -> str:
    """Settings as `git -c` hands them on in GIT_CONFIG_PARAMETERS, where a key may also hold `=`."""

    def quote(text: str) -> str:
        return "'" + text.replace("'", "'\\''") + "'"

    return " ".join(f"{quote(key)}={quote(value)}" for key, value in config.items())


def _environment(config: Mapping[str, str]) -> dict[str, str]:
    env = {key: value for key, value in os.environ.items() if not key.startswith("GIT_") or key.startswith(INHERITED)}
    # A relative or empty entry would find programs and libraries in the worktree.
    for name in env.keys() & {"PATH", "LD_LIBRARY_PATH"}:
        env[name] = os.pathsep.join(filter(os.path.isabs, env[name].split(os.pathsep)))
    return env | _UNATTENDED | {"GIT_CONFIG_PARAMETERS": config_parameters(config)}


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
