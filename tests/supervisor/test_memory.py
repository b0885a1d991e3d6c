"""Memory limits a night: runs wait for room, and one that passes its limit ends alone."""

import sys

import pytest

from support.harness import until
from viva_supervisor.cgroup import Cgroup, delegated
from vivad.model.errors import VivaError
from vivad.model.memory import parse_size, room_left

HOG = "perl -e '$x = \"a\" x $ARGV[0] x 2**20; sleep $ARGV[1]' {} {}"


@pytest.mark.parametrize(("text", "size"), [("512M", 2**29), ("1.5 GiB", 3 * 2**29), ("2gb", 2**31), ("25%", 250)])
def test_sizes(text, size):
    assert parse_size(text, 1000) == size


@pytest.mark.parametrize("text", ["", "4", "0G", "-1G", "lots", "1e9M"])
def test_what_is_no_size(text):
    with pytest.raises(VivaError, match="not a size"):
        parse_size(text)


@pytest.mark.parametrize(("active", "room"), [([], 90), ([(30, 0)], 60), ([(30, 20), (5, 50)], 80), ([(200, 0)], -110)])
def test_room(active, room):
    assert room_left(100, 10, active) == room


def test_a_run_past_its_limit_ends_and_its_neighbour_does_not(viva):
    neighbour = viva.run("until [ -e go ]; do sleep 0.1; done")
    hog = viva.finish(HOG.format(100, 600), memory="50M")
    assert (hog["status"], hog["failure_reason"]) == ("stopped", "out_of_memory") and hog["peak_memory"] > 50 << 20
    assert "--memory" in viva.ctl("why", hog["id"]).stdout
    checked = viva.finish("true", check=HOG.format(100, 600), memory="50M")
    assert "limit of 50 MiB" in checked["check"]["output_tail"] and not checked["success"]
    viva.call("config.set", key="max_processes", value=20)
    assert "max_processes" in viva.finish("for n in $(seq 60); do sleep 600 & done; wait")["detail"]
    (viva.home / "scratch" / neighbour["task_id"] / "go").touch()
    assert viva.wait(neighbour)["success"]
    assert viva.refused("run", text="true", to="dev", no_repo=True, memory="4").code == "INVALID"


def test_a_run_waits_for_the_room_that_earlier_ones_took(viva, repo):
    viva.finish(HOG.format(100, 600), repo=repo, memory="50M")
    viva.call("config.set", key="min_free_memory", value="100%")
    first, second = viva.run("sleep 600", repo=repo), viva.run("true", repo=repo)
    assert first["execution_id"] and second["waiting"].startswith("waiting for memory")
    assert "min_free_memory" in viva.ctl("why", second["task_id"]).stdout
    viva.call("stop", id=first["task_id"])
    assert until(lambda: viva.wait(second))["success"]


def test_the_files_of_a_cgroup(tmp_path):
    """A folder stands in for the kernel's."""
    (tmp_path / "vivad.service/daemon").mkdir(parents=True)
    (own := tmp_path / "own").write_text("0::/vivad.service\n")
    assert delegated(own, tmp_path) is None
    own.write_text("0::/vivad.service/daemon\n")
    group = Cgroup(delegated(own, tmp_path), "a")
    group.confine([7], 1000, 80)
    written = {file.name: file.read_text() for file in (tmp_path / "vivad.service/job-a").iterdir()}
    assert written == {"memory.max": "1000", "memory.swap.max": "0", "pids.max": "80", "cgroup.procs": "7"}
    assert not group.killed()
    (tmp_path / "vivad.service/job-a/memory.events").write_text("oom 1\noom_kill 1\n")
    assert group.killed()


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux tells shared pages apart, and has a home in memory")
def test_files_in_memory_count_and_pages_that_forks_share_count_once(viva):
    fill = "import mmap, time; m = mmap.mmap(-1, 80 << 20); m[::4096] = bytes(20480); time.sleep(600)"
    shared = f"{sys.executable} -c '{fill}'"
    hogs = [viva.run(text, memory="50M") for text in ("head -c 80M /dev/zero >~/big; sleep 600", shared)]
    forks = viva.finish("perl -e '$x = \"a\"; $x x= 20 << 20; fork; fork; fork; sleep 2'", memory="100M")
    assert forks["success"] and [viva.wait(hog)["failure_reason"] for hog in hogs] == ["out_of_memory"] * 2
