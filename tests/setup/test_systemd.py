"""Autostart under a real `systemd --user`, in namespaces of its own so that the machine's is never reached."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from support.harness import until
from support.machine import NOBODY, required, unprivileged

SYSTEMD = next(filter(os.path.exists, ("/usr/lib/systemd/systemd", "/lib/systemd/systemd")), None)
pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs systemd")


@pytest.fixture
def cgroup():
    """A new control group below this process's own."""
    mounts = [line.split() for line in Path("/proc/mounts").read_text().splitlines()]
    own = Path("/proc/self/cgroup").read_text().partition("0::/")[2].strip()
    root = next((mount[1] for mount in mounts if mount[2] == "cgroup2"), None)
    required(root and os.access(Path(root, own), os.W_OK), "a control group that this user may divide")
    folder = Path(root, own, f"viva-test-{os.getpid()}")
    folder.mkdir()
    yield folder
    until(lambda: "populated 0" in (folder / "cgroup.events").read_text())
    for below, _, _ in os.walk(folder, topdown=False):
        os.rmdir(below)


def test_runs_survive_a_restart_and_a_kill_and_the_daemon_returns_after_a_reboot(tmp_path, cgroup):
    uid, tests = os.geteuid() or NOBODY, Path(__file__).parents[1]
    join = ["/bin/sh", "-c", 'echo $$ >"$0/cgroup.procs" && exec "$@"', cgroup]
    namespaces = [
        *(shutil.which("bwrap"), "--unshare-all", "--die-with-parent", "--ro-bind", "/", "/", "--dev", "/dev"),
        *("--proc", "/proc", "--bind", cgroup, "/sys/fs/cgroup", "--bind", "/tmp", "/tmp"),
        *("--bind", tmp_path, tmp_path, "--chdir", tmp_path),
        *("--tmpfs", "/run", "--dir", "/run/systemd/system", "--perms", "0700", "--dir", f"/run/user/{uid}"),
    ]
    scenario = [sys.executable, tests / "setup" / "under_systemd.py", required(SYSTEMD, "systemd")]
    done = subprocess.run(
        [*join, *unprivileged(tmp_path, cgroup), *namespaces, *scenario],
        env={"PATH": "/usr/bin:/bin", "PYTHONPATH": str(tests), "LANG": "C.UTF-8"},
        capture_output=True,
        text=True,
        timeout=280,
    )
    assert (done.returncode, done.stdout) == (0, "passed\n"), done.stderr
