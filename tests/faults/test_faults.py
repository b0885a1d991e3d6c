"""The short forms of the fault and endurance runs."""

import subprocess
import sys
from pathlib import Path

import pytest

from faults.endurance import endure


@pytest.mark.timeout(400)
def test_no_run_is_lost_repeated_or_misreported_under_faults():
    command = [sys.executable, "-m", "faults.storm", "--seed", "1", "--kills", "15", "--sweep", "1"]
    storm = subprocess.run(command, cwd=Path(__file__).parents[1], capture_output=True, text=True)
    assert storm.returncode == 0, storm.stdout + storm.stderr


def test_the_daemon_does_not_grow_with_its_runs(stopped):
    (_, first), _, (counts, last) = endure(stopped, runs=180, batch=60)
    assert (counts["completed"], counts["failed"]) == (171, 9) and not stopped.errors()
    assert last["children"] <= 2 and last["temporary_files"] == 0
    # ZeroMQ closes a run's socket on a thread of its own, a moment later.
    assert last["descriptors"] <= first["descriptors"] + 16 and last["memory_mib"] < first["memory_mib"] + 5
