import asyncio
import os
import shutil
import subprocess

import pytest

from support.machine import required
from viva_supervisor import launcher_argv


@pytest.mark.parametrize("sandbox", [True, False], ids=["confined", "unconfined"])
def test_a_job_in_a_pane_has_a_whole_terminal_and_is_adopted(scenario, sandbox):
    program = required(shutil.which("tmux"), "tmux")

    async def body(bench):
        def tmux(*arguments):
            command = [program, "-f", os.devnull, "-S", bench.root / "tmux", *arguments]
            env = bench.env | {"OWNERS": "leak", "SHELL": "/bin/sh"}
            return subprocess.run(command, env=env, capture_output=True, text=True, check=False).stdout

        async def type_and_see(keys, expected):
            tmux("send-keys", *keys)
            await bench.until(lambda: expected in tmux("capture-pane", "-p"))

        script = (
            "trap 'echo caught; exec bash --norc -i' INT; echo \"[$KEY|$OWNERS|$TMUX]\"; while :; do sleep 0.05; done"
        )
        job = bench.job(script, sandbox=sandbox, env={"KEY": "it's $secret"})
        tmux("new-session", "-d", "-x", "80", "-y", "40", *launcher_argv(job, interactive=True))
        try:
            process = await bench.supervisor.await_claim(job.folder, 30, job.env)
            await type_and_see([""], "[it's $secret||]")
            assert "secret" not in (job.folder / "launch").read_text()
            await type_and_see(["C-c"], "caught")
            tmux("resize-window", "-x", "100", "-y", "30")
            await type_and_see(["until stty size | grep '0 100'; do sleep 0.05; done", "Enter"], "30 100")
            await type_and_see(["sh -c 'echo $((6*7)); exec sleep 300'", "Enter"], "42")
            await type_and_see(["C-z"], "Stopped")
            assert process.alive
            tmux("send-keys", "kill -9 %1; wait; exit 5; exit 5", "Enter")
            assert (await process.wait()).exit_code == 5
        finally:
            tmux("kill-server")

    scenario(body)


def test_a_pane_that_comes_too_late_runs_nothing(bench):
    job = bench.job("echo >ran")
    argv = launcher_argv(job, interactive=True)
    assert asyncio.run(bench.supervisor.await_claim(job.folder, 0.02, job.env)) is None
    assert subprocess.run(argv, check=False, timeout=30).returncode == 1 and not (bench.work / "ran").exists()
