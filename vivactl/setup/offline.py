"""The daemon's own code, for what must work while no daemon runs."""

import json
import subprocess
import sys
from typing import Any, Literal

from vivactl.client import Refusal


def offline(job: Literal["check", "save", "save-keys", "backups", "restore"], *arguments: str) -> Any:
    done = subprocess.run(
        [sys.executable, "-P", "-m", "vivad.maintenance", job, *arguments],
        capture_output=True,
        errors="replace",
        check=False,
    )
    if done.returncode and done.stdout:
        raise Refusal(*json.loads(done.stdout))
    if done.returncode:
        cause = done.stderr.strip().rpartition("\n")[2]
        raise Refusal("UNAVAILABLE", cause, "Check that you can write Viva's home, and that its disk has free space.")
    return json.loads(done.stdout)
