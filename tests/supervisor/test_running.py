import asyncio
import errno
import os
import resource
import signal
import subprocess
import sys
import time

import psutil
import pytest
from msgspec.structs import replace

from support.harness import until
from viva_supervisor import OUTPUT, Ending, boot_id
from viva_supervisor.claim import read_claim

both = pytest.mark.parametrize("sandbox", [True, False], ids=["confined", "unconfined"])
linux = pytest.mark.skipif(sys.platform != "linux", reason="needs setsid and /proc")

# A child, an orphan, and orphans that left the session, dropped their environment and output, or ignore TERM.
DESCENDANTS = """
sleep 300 &
(sleep 300 &)
(setsid sleep 300 >/dev/null 2>&1 &)
(trap '' TERM; env -i setsid sh -c 'echo >ready; exec sleep 300' >/dev/null 2>&1 &)
until [ -e ready ]; do sleep 0.01; done; rm ready
"""


@both
def test_a_job_gets_its_input_unaltered_and_its_ending_is_true(scenario, sandbox):
    async def body(bench):
        odd = ["$(circus.env.PATH)", "((circus.wid))", "a  b", "'\"\\", "", "-n", "中文\n"]
        script = 'printf "[%s]" "$@" "$SECRET"; cat; echo err >/dev/stderr; echo out >/dev/stdout; exit 3'
        script = f"until [ -e go ]; do sleep 0.01; done; {script}"
        stdin = bench.write("prompt", "-提示\n")
        job = bench.job(["sh", "-c", script, "sh", *odd], sandbox=sandbox, env={"SECRET": "s3 $x"}, stdin=stdin)
        began = time.time()
        process = bench.supervisor.launch(job)
        assert process.alive and process.identity.boot == boot_id()
        assert os.getpgid(process.identity.pid) == process.pgid != os.getpgrp()
        (bench.work / "go").touch()
        first, second = await asyncio.gather(process.wait(), process.wait())
        assert first == second and (first.exit_code, first.overflowed) == (3, False)
        assert began - 1 < first.at <= time.time()
        assert bench.output(job) == "".join(f"[{word}]" for word in odd) + "[s3 $x]-提示\nerr\nout\n"
        assert not process.alive and not psutil.pid_exists(process.identity.pid)

        assert await bench.run("kill -9 $$", sandbox=sandbox) == (137, "")
        assert await bench.run("trap '' TERM; kill 0; exit 4", sandbox=sandbox) == (4, "")
        code, output = await bench.run(["no-such-program"], sandbox=sandbox)
        assert code == 127 and "no-such-program" in output
        other = await asyncio.create_subprocess_exec("/bin/sh", "-c", "exit 5")
        assert await other.wait() == 5

    scenario(body)


@both
def test_the_temporary_folder_is_private_and_goes_with_the_job(scenario, sandbox):
    async def body(bench):
        job = bench.job('cd "$TMPDIR" && mkdir -p a/b && echo >a/b/c && chmod 0 a/b a && pwd', sandbox=sandbox)
        process = bench.supervisor.launch(job)
        place = (job.folder / "tmp").resolve()
        assert (await process.wait()).exit_code == 0
        assert len(bench.output(job)) < 40
        assert not place.exists() and sorted(os.listdir(job.folder)) == ["claim", OUTPUT]

    scenario(body)


@both
def test_output_is_announced_and_bounded(scenario, sandbox):
    async def body(bench):
        job = bench.job("echo one; until [ -e go ]; do sleep 0.01; done; yes", sandbox=sandbox, limit=4096)
        process = bench.supervisor.launch(job)
        sizes = []
        process.on_output(lambda: sizes.append(len(bench.output(job))))
        await bench.until(lambda: 4 in sizes)
        assert process.alive
        (bench.work / "go").touch()
        assert (await process.wait()).overflowed
        assert sizes[-1] == len(bench.output(job)) == 4096

        exact = bench.job("head -c 4096 /dev/zero", sandbox=sandbox, limit=4096)
        assert not (await bench.supervisor.launch(exact).wait()).overflowed

    scenario(body)


def test_the_briefest_jobs_keep_their_output_on_a_crowded_machine(bench):
    async def body():
        for _ in range(6):
            assert await asyncio.gather(*(bench.run("echo x", sandbox=False) for _ in range(50))) == [(0, "x\n")] * 50

    asyncio.run(body())


@both
@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGXFSZ])
def test_a_job_does_not_inherit_the_copiers_deafness(bench, sandbox, number):
    script = f"ulimit -c 0; kill -{number:d} $$; echo survived"
    assert asyncio.run(bench.run(script, sandbox=sandbox)) == (128 + number, "")


@both
def test_output_that_dies_with_its_copier_is_known_to_be_lost(bench, sandbox):
    async def body():
        job = bench.job("until [ -e go ]; do sleep 0.01; done; echo result; echo >said; read _", sandbox=sandbox)
        os.mkfifo(answer := bench.root / "answer")
        with open(answer, "r+b", buffering=0) as stdin:
            process = bench.supervisor.launch(replace(job, stdin=answer))
            await bench.until(lambda: (claim := read_claim(job.folder)) and claim.copier)
            copier = psutil.Process(read_claim(job.folder).copier)
            copier.suspend()
            (bench.work / "go").touch()
            await bench.until((bench.work / "said").exists)
            copier.kill()
            stdin.write(b"\n")
            ending = await process.wait()
        assert (ending.exit_code, bench.output(job), ending.overflowed) == (0, "", True)

    asyncio.run(body())


@linux
@both
def test_stopping_and_ending_reach_every_descendant(scenario, sandbox):
    async def started(bench, script):
        job = bench.job(f"{DESCENDANTS}{script}; echo up; wait", sandbox=sandbox)
        process = bench.supervisor.launch(job)
        await bench.until(lambda: "up" in bench.output(job))
        assert len(bench.survivors()) >= 5
        return job, process

    async def body(bench):
        assert await bench.run(DESCENDANTS, sandbox=sandbox) == (0, "")
        assert bench.survivors() == []

        job, process = await started(bench, "trap 'echo bye; exit 7' TERM")
        await process.stop(30)
        assert (await process.wait()).exit_code == 7 and bench.output(job).endswith("bye\n")
        assert bench.survivors() == []

        _, process = await started(bench, "trap '' TERM; sleep 300 & :")
        await asyncio.gather(process.stop(0.1), process.stop(0.1))
        assert (await process.wait()).exit_code == 137 and bench.survivors() == []

        _, process = await started(bench, ":")
        os.kill(process.identity.pid, signal.SIGKILL)
        assert await process.wait() == Ending(None, None) and bench.survivors() == []

    scenario(body)


@pytest.mark.parametrize("adopted", [False, True])
def test_a_second_stop_can_cut_the_grace_of_the_first_short(bench, adopted):
    async def body():
        job = bench.job("trap 'echo deaf' TERM; echo up; while :; do sleep 0.05; done")
        process = bench.supervisor.launch(job)
        await bench.until(lambda: bench.output(job))
        process = bench.supervisor.adopt(job.folder, None) if adopted else process
        patient = asyncio.create_task(process.stop(300))
        await bench.until(lambda: "deaf" in bench.output(job))
        assert process.alive
        await asyncio.wait_for(asyncio.gather(process.stop(0), patient), 60)
        assert (await process.wait()).exit_code == 137 and bench.survivors() == []

    asyncio.run(body())


@both
def test_a_stop_straight_after_the_launch_does_not_wait_out_the_grace(scenario, sandbox):
    async def body(bench):
        processes = [bench.supervisor.launch(bench.job(["sleep", "300"], sandbox=sandbox)) for _ in range(6)]
        await asyncio.gather(*(process.stop(20) for process in processes))
        assert [(await process.wait()).exit_code for process in processes] == [143] * 6

    scenario(body)


@linux
def test_an_escaped_holder_of_the_output_cannot_keep_an_unconfined_job_open(bench):
    script = "(env -i setsid sh -c 'echo >ready; exec sleep 300' &); until [ -e ready ]; do sleep 0.01; done; echo end"
    job = bench.job(script, sandbox=False)

    async def body():
        return await bench.supervisor.launch(job).wait()

    ending = asyncio.run(body())
    assert (ending.exit_code, ending.overflowed, bench.output(job)) == (0, False, "end\n")
    assert bench.survivors() == []


def test_a_shutdown_is_no_result_even_if_the_command_takes_it_well(scenario):
    async def body(bench):
        job = bench.job("trap 'exit 0' TERM; echo up; sleep 300 & wait")
        process = bench.supervisor.launch(job)
        await bench.until(lambda: bench.output(job))
        os.killpg(process.pgid, signal.SIGTERM)
        assert (await process.wait()).exit_code is None

    scenario(body)


def test_secrets_are_in_no_arguments_and_no_file(scenario):
    async def body(bench):
        job = bench.job("echo ${#KEY}; sleep 300", env={"KEY": "hunter2-hunter2"})
        process = bench.supervisor.launch(job)
        await bench.until(lambda: bench.output(job) == "15\n")
        launcher = psutil.Process(process.identity.pid)
        assert all("hunter2" not in " ".join(p.cmdline()) for p in [launcher, *launcher.children(recursive=True)])
        assert subprocess.run(["grep", "-r", "hunter2", bench.root], check=False).returncode == 1
        await process.stop(5)

    scenario(body)


def test_failures_to_launch_leak_nothing_and_a_result_waits_for_descriptors(scenario):
    async def body(bench):
        await bench.run("true", sandbox=False)
        before = len(os.listdir("/dev/fd"))
        for bad, error in ((bench.job(["a\0b"]), ValueError), (bench.job("true", stdin=bench.root / "no"), OSError)):
            with pytest.raises(error):
                bench.supervisor.launch(bad)
            await bench.until(lambda bad=bad: not (bad.folder / "tmp").exists())

        process = bench.supervisor.launch(bench.job("exit 6"))
        refused = bench.job("echo >ran")
        limits = resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.setrlimit(resource.RLIMIT_NOFILE, (0, limits[1]))
        try:
            with pytest.raises(OSError, match="Too many open files"):
                bench.supervisor.launch(refused)
            await bench.until(lambda: not process.alive)
        finally:
            resource.setrlimit(resource.RLIMIT_NOFILE, limits)
        assert (await process.wait()).exit_code == 6 and not (bench.work / "ran").exists()
        assert len(os.listdir("/dev/fd")) == before

    scenario(body)


def test_a_job_that_began_but_cannot_be_watched_ends_without_a_result(bench, monkeypatch):
    def out_of_descriptors(pid):
        until((bench.work / "began").exists)
        raise OSError(errno.EMFILE, "Too many open files")

    async def body():
        return await bench.supervisor.launch(job).wait()

    monkeypatch.setattr("viva_supervisor.supervisor.sight", out_of_descriptors)
    job = bench.job("echo >began; sleep 300")
    assert asyncio.run(body()) == Ending(None, None)
    assert bench.survivors() == [] and not (job.folder / "tmp").exists()
