"""`launchctl.py DAEMON ARGUMENT...` starts a job as launchd would: with the plist's variables, and nothing else.

DAEMON is a command to take the place of `python -P -m vivad`, or empty.
"""

import os
import plistlib
import shlex
import subprocess
import sys
from pathlib import Path

loaded = Path.home() / "loaded"
daemon, verb, target = sys.argv[1:4]
if verb == "bootstrap":
    job = plistlib.loads(Path(sys.argv[4]).read_bytes())
    env = job["EnvironmentVariables"] | {"HOME": os.environ["HOME"]}
    argv = [*shlex.split(daemon), *job["ProgramArguments"][4:]] if daemon else job["ProgramArguments"]
    (log := Path(job.get("StandardErrorPath", os.devnull))).parent.mkdir(parents=True, exist_ok=True)
    with log.open("a") as errors:
        loaded.write_text(str(subprocess.Popen(argv, env=env, stdout=subprocess.DEVNULL, stderr=errors).pid))
elif verb in ("print", "bootout") and target.endswith("/vivad"):
    if not loaded.exists():
        sys.exit(113)
    print(f"\tpid = {loaded.read_text()}")
    if verb == "bootout":
        os.kill(int(loaded.read_text()), 15)
        loaded.unlink()
