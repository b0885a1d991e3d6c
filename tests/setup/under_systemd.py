"""The scenario of test_systemd.py. It runs inside the namespaces, which end with it."""

import os
import signal
import subprocess
import sys
from pathlib import Path

from support.harness import Viva, until
from support.machine import bare_path

RUNTIME = Path(f"/run/user/{os.getuid()}")
assert os.getppid() == 1 and not os.listdir(RUNTIME), "this must never meet a real session"

root = Path.cwd()
viva = Viva(root, home=root / 'my "viva" 100% 家')
viva.env |= {"PATH": bare_path(viva.bin, "systemctl", "systemd-analyze"), "XDG_RUNTIME_DIR": str(RUNTIME)}
viva.program("loginctl", 'case $2 in enable-linger) touch "$HOME/linger";; *) [ -e "$HOME/linger" ] && echo yes;; esac')
viva.program("my-tool", "echo tool")
units = viva.owner_home / ".config/systemd/user"
(root / "units").mkdir()
for target in ("default", "basic", "shutdown"):
    (root / "units" / f"{target}.target").write_text("[Unit]\nDescription=Target\n")


def boot():
    env = {"HOME": str(viva.owner_home), "XDG_RUNTIME_DIR": str(RUNTIME), "SYSTEMD_UNIT_PATH": f"{units}:{root}/units"}
    manager = subprocess.Popen([sys.argv[1], "--user", "--log-target=console"], env=env, stdout=sys.stderr)
    until(lambda: systemctl("is-system-running", check=False) == "running")
    return manager


def systemctl(*arguments, check=True):
    done = subprocess.run(["systemctl", "--user", *arguments], env=viva.env, capture_output=True, text=True)
    assert not (check and done.returncode), done.stderr
    return done.stdout.strip()


def daemon():
    """Its pid, once systemd has heard that it is ready."""
    until(lambda: systemctl("is-active", "vivad", check=False) == "active")
    viva.client.close()
    pid = viva.call("daemon.info")["pid"]
    assert systemctl("show", "--property=MainPID", "--value", "vivad") == str(pid)
    return pid


manager = boot()
shell = {"HTTPS_PROXY": "http://me:hunter22@127.0.0.1:9", "UNRELATED_TOKEN": "not-for-viva"}
viva.ctl("daemon", "start")
state = viva.json("autostart", "enable", env=shell)
assert (state["enabled"], state["starts"], state["running"]) == (True, "boot", True), state
first = daemon()
viva.ctl("autostart", "enable", env=shell)
assert daemon() == first
unit, saved = units / "vivad.service", viva.home / "service-environment.json"
assert "hunter22" not in unit.read_text() and "not-for-viva" not in saved.read_text()
assert saved.stat().st_mode & 0o777 == 0o600
subprocess.run(["systemd-analyze", "--user", "verify", "--recursive-errors=no", unit], env=viva.env, check=True)

viva.member("dev")
run = viva.run("echo before; until [ -e go ]; do sleep 0.05; done; echo after; exit 7")
until(lambda: "before" in viva.output(run["execution_id"]))
systemctl("restart", "vivad")
second = daemon()
os.kill(second, signal.SIGKILL)
until(lambda: systemctl("show", "--property=NRestarts", "--value", "vivad") == "1")
assert daemon() not in (first, second)
live = viva.call("show", id=run["execution_id"])
assert (live["status"], live["sandbox"]) == ("running", "bubblewrap"), live
assert "real login" in viva.ctl("daemon", "stop", code=1, env={"XDG_RUNTIME_DIR": ""}).stderr
viva.ctl("daemon", "stop")
assert systemctl("is-active", "vivad", check=False) == "inactive"
Path(live["work_location"]["path"], "go").touch()
viva.ctl("daemon", "start")
daemon()
ended = viva.wait(run)
assert (ended["status"], ended["exit_code"], viva.output(ended["id"])) == ("failed", 7, "before\nafter\n"), ended
assert len(viva.call("executions")) == 1

last = daemon()
manager.kill()
manager.wait()
os.kill(last, signal.SIGKILL)
subprocess.run(["rm", "-rf", RUNTIME / "systemd"], capture_output=True)
manager = boot()
assert daemon() != last
script = 'my-tool; echo "${HTTPS_PROXY##*@} $UNRELATED_TOKEN$NOTIFY_SOCKET"'
seen = viva.output(viva.finish(script, network="host")["id"])  # a fenced run is given Viva's own proxy
assert seen == "tool\n127.0.0.1:9 \n", seen
checks = {check["check"]: check for check in viva.json("doctor")["checks"]}
assert checks["autostart"]["status"] == "ok" and "HTTPS_PROXY" in checks["environment"]["detail"], checks

viva.ctl("daemon", "stop")
saved.write_text("{")
assert "service-environment.json is damaged" in viva.ctl("daemon", "start", code=1).stderr
until(lambda: systemctl("is-active", "vivad", check=False) == "failed")
saved.unlink()
viva.ctl("daemon", "start")

for _ in range(2):
    assert not viva.json("autostart", "disable")["enabled"]
assert not list(units.rglob("vivad*"))
viva.client.close()
assert viva.answers() and systemctl("is-active", "vivad", check=False) != "active"
assert not viva.errors()
print("passed")
