import subprocess
import sys
from pathlib import Path

import pytest

from support.pools import TEMPORAL


@pytest.mark.skipif(sys.platform != "linux", reason="it needs network namespaces")
@pytest.mark.skipif(not TEMPORAL.exists(), reason="Temporal is not installed")
def test_every_run_starts_once_ends_truly_and_lands_whatever_is_cut_or_killed():
    backlog = [sys.executable, Path(__file__).with_name("backlog.py"), "15", "1"]
    done = subprocess.run(backlog, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "15 runs, each started once" in done.stdout
