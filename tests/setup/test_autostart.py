"""What a real systemd cannot show: launchd, and managers that refuse. The managers here are fakes."""

import json
import plistlib
import sys
from pathlib import Path

from support.mac import HERE
from vivad.agents.catalog.files import Catalogs
from vivad.maintenance.environment import drift, save, worth_saving
from vivad.model.home import Home


def test_a_launch_agent_starts_at_login_and_a_restart_takes_up_a_new_key(bare):
    bare.program("launchctl", f'exec "{sys.executable}" "{HERE}/launchctl.py" "" "$@"')
    state = bare.json("autostart", "enable", "--platform", "launchd")
    assert (state["enabled"], state["starts"], state["running"]) == (True, "login", True)
    job = plistlib.loads(Path(state["path"]).read_bytes())
    assert job["AbandonProcessGroup"] and job["KeepAlive"] and job["RunAtLoad"]
    assert job["KeepAlive"] == {"SuccessfulExit": False} and Path(job["StandardErrorPath"]).exists()
    assert job["StandardErrorPath"].endswith("/Library/Logs/vivad.log")

    bare.catalog(engines=[{"id": "keyed", "tool": "shell", "secrets": {"KEY": {"env": "MY_KEY"}}}])
    pid = bare.json("daemon", "restart", env={"MY_KEY": "0123456789"})["pid"]
    assert (bare.owner_home / "loaded").read_text() == str(pid)
    bare.member("dev", engine="keyed")
    assert bare.finish('[ "$KEY" = 0123456789 ]')["exit_code"] == 0

    other = bare.json("autostart", "show", "--platform", "launchd", env={"VIVA_HOME": f"{bare.root}/<a> & b"})
    assert other["path"] != state["path"] and not Path(other["path"]).exists()
    assert plistlib.loads(other["text"].encode())["EnvironmentVariables"] == {"VIVA_HOME": f"{bare.root}/<a> & b"}

    bare.ctl("daemon", "stop")
    assert not bare.json("autostart", "disable")["enabled"]
    assert not Path(state["path"]).exists() and not (bare.home / "service-environment.json").exists()


def test_without_a_user_manager_nothing_is_installed_and_without_lingering_it_says_login(bare):
    bare.program("systemctl", "echo 'Failed to connect to bus: No medium found' >&2; exit 1")
    bare.program("loginctl", "exit 1")
    refused = bare.ctl("autostart", "enable", "--platform", "systemd", code=1).stderr
    assert "No medium found" in refused and "real login" in refused
    assert not (bare.owner_home / ".config").exists() and not bare.home.exists()

    bare.program("systemctl", '[ "$2" != enable ] || { echo Unit is masked >&2; exit 1; }')
    assert "masked" in bare.ctl("autostart", "enable", "--platform", "systemd", code=1).stderr
    saved = bare.home / "service-environment.json"
    assert not list(bare.owner_home.rglob("vivad*")) and not saved.exists()

    # Some containers have a systemctl that takes any order and does nothing. The owner must still get a daemon.
    bare.program("systemctl", "exit 0")
    saved.write_text("{")
    state = bare.json("autostart", "enable", "--platform", "systemd")
    assert (state["starts"], state["running"]) == ("login", False) and bare.answers()
    saved.write_text("{")
    assert "is damaged" in {each["check"]: each for each in bare.call("doctor")}["environment"]["detail"]


def test_only_what_the_daemon_needs_is_saved_and_drift_is_named(tmp_path):
    home, catalog = Home(tmp_path), Catalogs(tmp_path).current()
    (tmp_path / "fnm_multishells").symlink_to(tmp_path / "node")
    names = "https_proxy SSL_CERT_FILE JAVA_HOME GH_TOKEN GIT_SSH_COMMAND PYENV_ROOT CODEX_HOME SSH_AUTH_SOCK TZ"
    needed = dict.fromkeys(names.split(), "x\udcff")
    passing = dict.fromkeys(("AWS_SECRET_ACCESS_KEY", "GIT_DIR", "TERM", "PWD", "XDG_RUNTIME_DIR", "VIVA_SOCKET"), "y")
    shell = needed | passing | {"PATH": f"/bin:.:/bin:{tmp_path}/fnm_multishells/bin"}
    assert [save(home, worth_saving(shell, catalog)) for _ in range(2)] == [True, False]
    assert json.loads(home.environment.read_text()) == needed | {"PATH": f"/bin:{tmp_path}/node/bin"}
    later = shell | {"TERM": "z", "SSH_AUTH_SOCK": "z", "JAVA_HOME": "z", "NO_PROXY": "z"}
    assert drift(home, later, catalog) == ["JAVA_HOME", "NO_PROXY"]
