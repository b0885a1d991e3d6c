"""`scenario` runs an async test body with real processes; under root, once more as an unprivileged user."""

import asyncio
import concurrent.futures.thread  # noqa: F401 (loaded now: the other user may be unable to read this Python)
import encodings.utf_8_sig  # noqa: F401
import os
import shutil
import signal
import subprocess
import tempfile
import traceback
from pathlib import Path

import psutil
import pytest

from viva_supervisor import OUTPUT, Job, Rule, Supervisor

NOBODY = 65534


class Bench:
    def __init__(self, root):
        self.root = root
        self.work = root / "工作 dir"
        self.work.mkdir()
        self.supervisor = Supervisor()
        self.env = {"PATH": "/usr/bin:/bin:/usr/sbin:/sbin"}

    def job(self, script, rules=(), sandbox=True, env=None, limit=1 << 20, **options):
        return Job(
            folder=Path(tempfile.mkdtemp(dir=self.root)),
            argv=["/bin/sh", "-c", script] if isinstance(script, str) else script,
            env=self.env | (env or {}),
            cwd=self.work,
            stdin=options.pop("stdin", None),
            rules=[Rule(self.work, "write"), *rules] if sandbox else None,
            output_limit=limit,
            **options,
        )

    async def run(self, *arguments, **options):
        job = self.job(*arguments, **options)
        ending = await self.supervisor.launch(job).wait()
        return ending.exit_code, self.output(job)

    def output(self, job):
        return (job.folder / OUTPUT).read_text()

    def write(self, name, text="", mode=0o644):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        path.chmod(mode)
        return path

    def survivors(self):
        """Whatever still works in the jobs' folder."""
        return [p for p in psutil.process_iter(["cwd"]) if (p.info["cwd"] or "").startswith(str(self.work))]

    async def until(self, condition):
        async with asyncio.timeout(60):
            while not condition():
                await asyncio.sleep(0.01)


async def _play(body, root):
    bench = Bench(root)
    try:
        await asyncio.wait_for(body(bench), 90)
    finally:
        for process in bench.survivors():
            process.send_signal(signal.SIGKILL)


def _play_as_nobody(body, root):
    os.chown(root, NOBODY, NOBODY)
    if child := os.fork():
        assert os.waitpid(child, 0)[1] == 0, "failed as an unprivileged user; see stderr"
        return
    try:
        os.chdir("/")
        os.setgroups([])
        os.setgid(NOBODY)
        os.setuid(NOBODY)
        asyncio.run(_play(body, root))
        os._exit(0)
    except BaseException:
        os.write(2, traceback.format_exc().encode())
        os._exit(1)


@pytest.fixture(params=["self", "nobody"] if os.getuid() == 0 else ["self"])
def scenario(request):
    root = Path(tempfile.mkdtemp(prefix="viva-test-", dir="/tmp")).resolve()
    if request.param == "self":
        yield lambda body: asyncio.run(_play(body, root))
    else:
        yield lambda body: _play_as_nobody(body, root)
    subprocess.run(["chmod", "-R", "u+rwx", root], check=True)
    shutil.rmtree(root)


@pytest.fixture
def bench():
    """For tests that need programs which only this user may be able to run."""
    with tempfile.TemporaryDirectory(prefix="viva-test-", dir="/tmp") as root:
        yield Bench(Path(root).resolve())
