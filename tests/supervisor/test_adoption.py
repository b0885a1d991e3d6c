import asyncio
import os
import signal
import subprocess

import psutil
import pytest

from viva_supervisor import Ending, Identity, Supervisor, boot_id
from viva_supervisor.system import sight

both = pytest.mark.parametrize("sandbox", [True, False], ids=["confined", "unconfined"])


def launch_and_die(*jobs):
    """Launch from another process, which is killed before it could record anything."""
    if daemon := os.fork():
        assert os.waitpid(daemon, 0)[1] == signal.SIGKILL
        return

    async def launch():
        for job in jobs:
            Supervisor().launch(job)
        os.kill(os.getpid(), signal.SIGKILL)

    try:
        asyncio.run(launch())
    finally:
        os._exit(1)


@both
def test_jobs_outlive_the_daemon_and_the_next_one_adopts_them(scenario, sandbox):
    async def body(bench):
        ends = bench.job("echo one; until [ -e go ]; do sleep 0.01; done; echo two; exit 9", sandbox=sandbox)
        hangs = bench.job("trap 'exit 8' TERM; echo one; sleep 300 & wait", sandbox=sandbox)
        floods = bench.job("yes", sandbox=sandbox, limit=1024)
        launch_and_die(ends, hangs, floods)
        await bench.until(lambda: bench.output(ends) and bench.output(hangs) and bench.output(floods))
        await bench.until(lambda: "exit" in (floods.folder / "claim").read_text())

        assert (await bench.supervisor.adopt(floods.folder, None).wait()).overflowed
        assert len(bench.output(floods)) == 1024 and not os.path.lexists(floods.folder / "tmp")

        process = bench.supervisor.adopt(ends.folder, None)
        assert process.alive and bench.supervisor.adopt(ends.folder, None).identity == process.identity
        waiter = asyncio.create_task(process.wait())
        await asyncio.sleep(0)
        waiter.cancel()
        (bench.work / "go").touch()
        ending = await process.wait()
        assert ending.exit_code == 9 and bench.output(ends) == "one\ntwo\n"
        again = Supervisor().adopt(ends.folder, process.identity)
        assert not again.alive and await again.wait() == ending

        process = bench.supervisor.adopt(hangs.folder, None)
        await process.stop(30)
        assert (await process.wait()).exit_code == 8

    scenario(body)


def test_a_job_runs_once_or_is_known_never_to(scenario):
    async def body(bench):
        twice = bench.job("echo ran >>count; sleep 0.05; echo >$TMPDIR/still-there")
        endings = await asyncio.gather(*(bench.supervisor.launch(twice).wait() for _ in range(4)))
        assert sorted((ending.exit_code for ending in endings), key=str) == [0, None, None, None]
        assert await bench.supervisor.launch(twice).wait() == Ending(None, None)
        assert (bench.work / "count").read_text() == "ran\n"

        late = bench.job("echo >late")
        assert [bench.supervisor.adopt(late.folder, None) for _ in range(2)] == [None, None]
        assert await bench.supervisor.launch(late).wait() == Ending(None, None)
        assert bench.supervisor.adopt(late.folder, None) is None and not (bench.work / "late").exists()

        for number in range(20):  # the next daemon and the launcher race for the claim
            job = bench.job(f"echo >race{number}", sandbox=False)
            launched = bench.supervisor.launch(job)
            await asyncio.sleep(number / 10000)
            adopted = Supervisor().adopt(job.folder, None)
            await launched.wait()
            assert (bench.work / f"race{number}").exists() == (adopted is not None)
            assert adopted is None or (await adopted.wait()).exit_code == 0

    scenario(body)


def test_a_reused_pid_is_never_signalled_and_a_reboot_leaves_no_result(scenario):
    async def body(bench):
        with subprocess.Popen(["sleep", "300"], start_new_session=True, cwd=bench.work) as stranger:
            try:
                real = Identity(stranger.pid, sight(stranger.pid).start, boot_id())
                for identity in (real._replace(start="1"), real._replace(boot="earlier"), None):
                    folder = bench.job("").folder
                    boot = (identity or real).boot
                    (folder / "claim").write_text(f"claim {stranger.pid} {boot} none\nstarted 0\nexit 0")
                    process = bench.supervisor.adopt(folder, identity)
                    assert not process.alive
                    await process.stop(0)
                    assert await process.wait() == Ending(None, None)
                assert stranger.poll() is None
            finally:
                stranger.kill()

    scenario(body)


def test_ending_the_loop_leaves_a_job_alive(bench):
    job = bench.job(["sleep", "300"])

    async def launch():
        return Supervisor().launch(job).identity

    async def stop(identity):
        process = Supervisor().adopt(job.folder, identity)
        assert process.alive
        await process.stop(20)
        return await process.wait()

    identity = asyncio.run(launch())
    assert asyncio.run(stop(identity)).exit_code == 143
    psutil.Process(identity.pid).wait(5)
