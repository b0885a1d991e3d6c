"""Each probe passes on a sound machine, and fails when its subject is broken."""

import os
import shlex
import sys

import pytest

from support.mac import HERE, lend_keychain, needs_stand_ins
from support.machine import bare_path

PROBES = """profile commit secrets write-outside allowed-host refused-host socket terminal daemon-environment login
    interactive stop caller repositories"""


def probes(findings):
    return {each["check"].removeprefix("probe:"): each for each in findings if each["check"].startswith("probe:")}


def failing(findings):
    return {name: each["detail"] for name, each in probes(findings).items() if each["status"] != "ok"}


def test_this_machine_passes_and_keeps_no_trace(stopped, repo):
    """On a Mac this is the real Seatbelt and the real Keychain."""
    viva = stopped
    viva.env |= {"PATH": bare_path(viva.bin, "mv"), "MY_TOKEN": "hunter2-hunter2"}
    if sys.platform == "darwin":
        lend_keychain(viva)
    viva.start().call("repo.add", path=str(repo))
    before = sorted(os.listdir(viva.owner_home))
    done = viva.json("doctor", "--self-test", code=None)
    assert failing(done["checks"]) == {} and list(probes(done["checks"])) == PROBES.split()
    assert not any(private in repr(done) for private in ("hunter2", str(viva.owner_home), repo.name))
    assert sorted(os.listdir(viva.owner_home)) == before and not (viva.home / "self-test").exists()
    assert not viva.call("task.list") and not viva.errors()


@needs_stand_ins
@pytest.mark.parametrize(
    ("faults", "broken"),
    [
        ({"profile": '(deny file-write* (regex #"/objects/"))', "peer": "1"}, "commit caller"),
        ({"profile": '(allow file-read-data (regex #"/secret$"))', "shell": "eval() { :; }"}, "secrets interactive"),
        ({"profile": '(allow mach-lookup)(allow file-read-data (regex #"Keychains|/tests/|/bin/"))'}, "secrets"),
        ({"profile": '(allow file-write* (regex #"/shown/"))(deny network-outbound)'}, "write-outside allowed-host"),
        ({"profile": "(allow network-outbound)"}, "refused-host socket"),
        ({"profile": '(allow process-info*)(allow file-read-data (regex #"ttys"))'}, "terminal daemon-environment"),
        ({"shell": "ulimit() { :; }"}, "stop caller"),
        ({"rejected": "pseudo-tty"}, "profile"),
    ],
)
def test_a_probe_fails_when_its_subject_is_broken(mac, stopped, faults, broken):
    mac.spoil(**faults)
    found = stopped.start().call("doctor.self_test")
    assert set(failing(found)) == set(broken.split()), failing(found)
    assert all(probes(found)[name]["fix"] for name in broken.split())


@needs_stand_ins
def test_a_locked_keychain_and_a_repository_out_of_reach_are_named(mac, viva, repo):
    viva.call("repo.add", path=str(repo))
    repo.rename(repo.with_name("elsewhere"))
    mac.keychain.with_name("locked").touch()
    found = viva.call("doctor.self_test")
    assert set(failing(found)) == {"login", "repositories"} and str(repo) in failing(found)["repositories"]
    assert "unlock-keychain" in probes(found)["login"]["fix"]
    assert os.path.realpath(sys.executable) in probes(found)["repositories"]["fix"]


@needs_stand_ins
def test_init_tries_the_mac_and_prefers_a_keychain_login_and_autostart_tries_it_again(mac, stopped):
    viva = stopped
    viva.env["PATH"] = bare_path(viva.bin, "mv")
    for name in ("claude", "codex"):
        viva.program(name, "echo 1.0.0")
    (viva.owner_home / ".codex").mkdir()
    (viva.owner_home / ".codex/auth.json").write_text("{}")
    mac.save("Claude Code-credentials", "{}")
    made = viva.start().json("init")
    assert {each["name"]: each["engine"] for each in made["members"]}["dev"] == "claude"
    assert failing(made["checks"]) == {} and list(probes(made["checks"])) == PROBES.split()
    assert "Operation not permitted" in probes(made["checks"])["socket"]["detail"]

    launchctl = [sys.executable, str(HERE / "launchctl.py"), shlex.join(map(str, viva.daemon))]
    viva.program("launchctl", f'exec {shlex.join(launchctl)} "$@"')
    enabled = viva.json("autostart", "enable", "--platform", "launchd")
    assert enabled["running"] and failing(enabled["checks"]) == {} and len(enabled["checks"]) == len(PROBES.split())
    assert list(mac.items()) == ["Claude Code-credentials"] and not viva.errors()
