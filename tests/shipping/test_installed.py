"""Viva as users get it: installed outside the checkout by an ordinary user, and upgraded while it works.

One way of installing always runs. To try each way on other Pythons, list their paths, separated by colons:
VIVA_PYTHONS=/usr/bin/python3.11:/usr/bin/python3.14 pytest tests/shipping
"""

import json
import os
import shutil
import subprocess
import sys
from itertools import product
from pathlib import Path

import psutil
import pytest

from support.harness import git, make_repository, until
from support.machine import bare_path, required, unprivileged
from support.servers import page_at
from vivad import __version__
from vivad.system.environment import allowed

CHECKOUT = Path(__file__).parents[2]
PYTHONS = list(filter(None, os.environ.get("VIVA_PYTHONS", "").split(os.pathsep)))
WAYS = list(product(PYTHONS, ("pip", "uv", "pipx"), ("wheel", "git"))) or [(sys.executable, "uv", "git")]
NEXT = "99.0.0"
PIPX = 'uv tool run -q --python "$PYTHON" pipx install -q --backend pip --python "$PYTHON"'
INSTALL = {
    "pip": '"$PYTHON" -m venv ~/venv && ~/venv/bin/pip install -q "$1" && ln -s ~/venv/bin/vivactl ~/.local/bin/',
    "uv": 'uv tool install -q --python "$PYTHON" "$1"',
    "pipx": f'{PIPX} "$1"',
}
# uv's `--force` deletes the whole environment, Python's link and all, and makes it anew.
UPGRADE = {
    "pip": '~/venv/bin/pip install -qU "$1"',
    "uv": 'uv tool install -q --force --python "$PYTHON" "$1"',
    "pipx": f'{PIPX} --force "$1"',
}

pytestmark = pytest.mark.timeout(900)


class User:
    def __init__(self, viva, python):
        python, uv, self.home = (
            Path(python).resolve(),
            Path(required(shutil.which("uv"), "uv")).resolve(),
            viva.owner_home,
        )
        (self.home / ".local/bin").mkdir(parents=True)
        self.env = viva.env | {"PATH": f"{self.home}/.local/bin:{bare_path(viva.bin)}"}
        mirrors = {name: value for name, value in allowed(os.environ, ()).items() if not name.startswith("XDG_")}
        self.installing = mirrors | viva.env | {"PATH": f"{uv.parent}:/usr/bin:/bin", "PYTHON": str(python)}
        self.prefix = unprivileged(viva.root, shown=(python.parents[1], uv.parent))

    def sh(self, script, *arguments, env=None):
        command = [*self.prefix, "/bin/sh", "-ec", script, "sh", *arguments]
        done = subprocess.run(command, env=env or self.env, cwd=self.home, capture_output=True, text=True)
        assert done.returncode == 0, f"{script}\n{done.stdout}{done.stderr}"
        return done.stdout

    def vivactl(self, *arguments):
        return json.loads(self.sh('cd project; vivactl "$@" --json', *arguments))

    def install(self, script, source):
        if source == "wheel":  # by way of the source distribution, so that it is shown to be whole too
            self.sh('uv build -q --clear --python "$PYTHON" -o dist source', env=self.installing)
        package = next(self.home.glob("dist/*.whl")) if source == "wheel" else f"git+file://{self.home}/source"
        self.sh(script, package, env=self.installing)


def copy_source(folder):
    for name in git(CHECKOUT, "ls-files", "-co", "--exclude-standard", ":!tests").splitlines():
        if (CHECKOUT / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(CHECKOUT / name, folder / name)
    git(folder, "init", "-q")
    git(folder, "add", ".")
    git(folder, "commit", "-qm", "Release")


@pytest.mark.parametrize(("python", "installer", "source"), WAYS)
def test_it_does_its_job_and_moves_to_a_new_version_with_a_run_in_flight(stopped, python, installer, source):
    viva = stopped
    copy_source(viva.owner_home / "source")
    make_repository(viva.owner_home / "project")
    user = User(viva, python)
    user.install(INSTALL[installer], source)

    daemon = psutil.Process(user.vivactl("init")["daemon"]["pid"])
    assert daemon.uids().real != 0 and Path(daemon.cmdline()[0]).is_relative_to(user.home)
    assert user.vivactl("doctor")["ok"]
    for platform in ("systemd", "launchd"):
        assert daemon.cmdline()[0] in user.vivactl("autostart", "show", "--platform", platform)["text"]
    job = "echo hello >new.txt && git add . && git commit -qm Add && vivactl task show $VIVA_TASK"
    done = user.vivactl("run", job, "--to", "shell", "--check", "[ -s new.txt ]", "--wait")
    assert done["sandbox"] != "none" and "+hello" in user.sh('vivactl diff "$1"', done["id"])
    user.vivactl("schedule", "add", "nightly", "true", "--to", "shell", "--cron", "0 2 * * *", "--tz", "Asia/Shanghai")
    user.sh("vivactl report --html report.html")
    assert done["task_id"] in (user.home / "report.html").read_text()

    if installer == "uv":  # another tool beside Viva, from an index with a password
        receipt = user.home / ".local/share/uv/tools/other/uv-receipt.toml"
        receipt.parent.mkdir()
        receipt.write_text('index-url = "https://me:hunter2@index.test/"\n')
        read = user.vivactl("run", f'read -r line <{receipt}; echo "read $line"', "--to", "shell", "--wait")
        assert "read" in viva.output(read["id"]) and "hunter2" not in viva.output(read["id"])

    page = user.vivactl("web", "start", "--port", "0")["url"]
    job = "until [ -e go ]; do sleep 0.1; done; vivactl --version; vivactl task show $VIVA_TASK --json; exit 7"
    flying = viva.call("show", id=viva.run(job, to="shell")["execution_id"])
    user.sh("cd source; echo 'import missing' >>vivad/api/handlers/status.py")
    (user.home / "source/vivad/__init__.py").write_text('__version__ = "98.0.0"\n')
    user.sh("git -C source commit -qam Broken")
    user.install(UPGRADE[installer], source)
    (notice,) = until(lambda: [each for each in viva.call("status")["attention"] if "'missing'" in each["text"]], 240)
    assert f"stays on {__version__}" in notice["text"]

    user.sh("git -C source checkout HEAD~ -- .")
    (user.home / "source/vivad/__init__.py").write_text(f'__version__ = "{NEXT}"\n')
    user.sh("git -C source commit -qam Next")
    user.install(UPGRADE[installer], source)
    assert until(lambda: (now := viva.answers()) and now["version"] == NEXT and now, 240)["pid"] == daemon.pid
    assert [event["data"] for event in viva.events("daemon.upgraded")] == [{"from": __version__, "to": NEXT}]
    assert not viva.call("status")["attention"]
    assert done["task_id"] in until(lambda: page_at(page))

    Path(flying["work_location"]["path"], "go").touch()
    assert viva.wait(flying["id"])["exit_code"] == 7
    version, task = viva.output(flying["id"]).splitlines()
    assert (version, json.loads(task)["id"]) == (NEXT, flying["task_id"])
    until(lambda: not psutil.pid_exists(flying["pid"]))  # not left as a zombie
    user.vivactl("run", "true", "--to", "shell", "--wait")
    assert not viva.errors()
