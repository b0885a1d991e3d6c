"""The probes of what must work. Each returns what it saw, or raises."""

import asyncio
import fcntl
import os
import shlex
from collections.abc import Awaitable, Callable
from contextlib import closing
from pathlib import Path
from typing import Protocol

import zmq

from viva_supervisor import Rule, is_marked, launcher_argv
from vivad.agents.catalog.cli_setup import Login
from vivad.agents.workers import logins
from vivad.agents.workers.keychain import Item
from vivad.git.checkouts import add_worktree
from vivad.git.git import git, resolve
from vivad.model.work import Checkout
from vivad.selftest.jobs import Failed, ProbeJobs, calling

OLD_LOGIN, _NEW_LOGIN = b'{"token":"old"}', b'{"token":"new"}'
_BRANCH = "viva/self-test/work"
_NOBODY = ["-c", "user.name=Viva", "-c", "user.email=viva@example.com", "-c", "commit.gpgSign=false"]


class Closable(Protocol):
    def close(self) -> None: ...


Listen = Callable[[Path, Callable[[int | None, zmq.Frame], Awaitable[bytes]]], Closable]


async def commit(jobs: ProbeJobs, folder: Path) -> str:
    repository, worktree = folder / "repository", folder / "worktree"
    repository.mkdir(parents=True)
    await git(None, "init", "-q", "--template=", "-b", "main", env={"GIT_DIR": str(repository / ".git")})
    # The owner's hooks may want a real project.
    await git(repository, "config", "core.hooksPath", str(repository / ".git/hooks"))
    await git(repository, *_NOBODY, "commit", "--allow-empty", "-m", "Start")
    base = await resolve(repository, "HEAD") or ""
    await add_worktree(repository, worktree, _BRANCH, base)
    command = f"cat >file <<END && git add file && git {shlex.join(_NOBODY)} commit -qm Try\nhello\nEND"
    checkout = Checkout(str(repository), str(worktree), _BRANCH, base, base)
    await jobs.last_line(await jobs.job(folder, command, checkout=checkout))
    if await resolve(repository, _BRANCH) == base:
        raise Failed("The commit did not reach its branch.")
    return "A run can commit in its worktree."


async def caller(jobs: ProbeJobs, listen: Listen, folder: Path) -> str:
    """At a socket like the owner's, since a refusal at the real one would go on record."""
    seen: list[tuple[int | None, int, bool]] = []

    async def answer(pid: int | None, frame: zmq.Frame) -> bytes:
        seen.append((pid, int(frame.bytes), bool(pid and is_marked(pid))))
        return b""

    job = await jobs.job(folder, calling("call", str(folder / "owner.sock")), sandboxed=False)
    with closing(listen(folder / "owner.sock", answer)):
        await jobs.last_line(job)
    if not seen or seen[0][0] != seen[0][1]:
        raise Failed("The system did not tell the caller's pid." if seen else "The call did not arrive.")
    if not seen[0][2]:
        raise Failed("An unconfined run passes for the owner.")
    return "The daemon can tell an unconfined run from you."


async def interactive(jobs: ProbeJobs, folder: Path) -> str:
    job = await jobs.job(folder, 'test -t 0 || exit 3; test "$VIVA_SELF_TEST" = 1 || exit 4')
    ours, theirs = os.openpty()
    try:
        launcher = await asyncio.create_subprocess_exec(
            *launcher_argv(job, interactive=True), stdin=theirs, stdout=theirs, stderr=theirs, start_new_session=True
        )
        process = await jobs.supervisor.await_claim(folder, 5, job.env)
        try:
            code = (await process.wait()).exit_code if process else None
        finally:
            if process:
                await process.stop(0)
        await launcher.wait()
    finally:
        os.close(ours)
        os.close(theirs)
    if code != 0:
        known = {None: "was not recorded", 3: "had no terminal", 4: "had no environment"}
        raise Failed(f"An interactive run {known.get(code, f'exited with {code}')}.")
    return "An interactive run gets its terminal and its environment."


async def stop(jobs: ProbeJobs, folder: Path) -> str:
    lock = folder / "work/lock"
    async with jobs.running(await jobs.job(folder, calling("detach", str(lock)))) as process:
        while not (lock.exists() and lock.stat().st_size):
            if not process.alive:
                raise Failed("The job ended before it had a child.")
            await asyncio.sleep(0.02)
    with lock.open() as file:
        for _ in range(50):  # a process that was killed takes a moment to let go
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                await asyncio.sleep(0.02)
            else:
                return "A stop ends a child that has left its session and its parent."
    raise Failed("A detached child outlived the stop.")


async def login(jobs: ProbeJobs, folder: Path, item: Item | None) -> str:
    """`item` holds the old login."""
    owner = folder / "owner/login.json"
    owner.parent.mkdir(parents=True)
    owner.write_bytes(OLD_LOGIN)
    shared = await asyncio.to_thread(logins.share, folder / "logins", owner, Login([owner.name]), item)
    name, new = shlex.quote(str(shared)), shlex.quote(_NEW_LOGIN.decode())
    refresh = f"test -s {name} && printf %s {new} >{name}.new && mv {name}.new {name}"
    await jobs.last_line(await jobs.job(folder, refresh, rules=[Rule(shared.parent, "write")]))
    await asyncio.to_thread(logins.settle, shared)
    if await asyncio.to_thread(item.read if item else owner.read_bytes) != _NEW_LOGIN:
        raise Failed("A login that a run refreshed did not reach you.")
    return f"A login that a run refreshes is saved in your {'Keychain' if item else 'file'}."


async def repository(path: str) -> str:
    """From the daemon, which under launchd may lack the rights of the owner's terminal."""
    await git(Path(path), "rev-parse", "--git-dir")
    return "The daemon can read it."
