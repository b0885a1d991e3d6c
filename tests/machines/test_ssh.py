"""How ssh is called, and how Viva is found on the other side."""

import shutil
import subprocess
import sys

import pytest

from support.sshd import Sshd
from vivad import __version__
from vivad.model.errors import VivaError
from vivad.protocol.machine import Machine, machine_names, store_machine, stored_machine
from vivad.protocol.ssh import new_machine, probe, remote_line, run_there, ssh_argv

WORDS = ["it's", "a\\'b\\\\", "$HOME `id` (x) *", "两 行\n二", "", "-n"]


@pytest.mark.parametrize(
    "words", [[], ["a", "b"], ["--", "-oProxyCommand=id"], ["a b"], ["a", "-N"], ["a", "-W", "b:1"], ["a", "-p"], [""]]
)
def test_what_is_no_destination_is_refused(words):
    with pytest.raises(VivaError) as caught:
        new_machine("server", words)
    assert caught.value.code == "INVALID"


def test_the_owners_options_count_but_never_forward_the_agent_or_ask():
    words = ["-F", "none", "-Ap2222", "me@box", "-o", "BatchMode=no", "-oServerAliveInterval=9", "-L", "1:b:1"]
    ssh, *rest = ssh_argv(new_machine("server", words))
    settings = subprocess.run([ssh, "-G", *rest], capture_output=True, text=True, check=True).stdout.splitlines()
    assert {"port 2222", "user me", "forwardagent no", "batchmode yes", "serveraliveinterval 9"} <= set(settings)
    assert not [line for line in settings if line.startswith("localforward")]


@pytest.mark.parametrize("shell", ["sh", "zsh", "fish"])
def test_words_arrive_whole_through_any_login_shell(shell, tmp_path):
    line = remote_line(Machine("server", "box"), ["printf", "%s|", *WORDS], marked=False)
    env = {"HOME": str(tmp_path), "PATH": "/usr/bin:/bin", "LANG": "C.UTF-8"}
    quiet = ["--no-config"] if shell == "fish" else []
    done = subprocess.run([shutil.which(shell), *quiet, "-c", line], capture_output=True, text=True, env=env)
    assert done.stdout == "|".join([*WORDS, ""])


def test_a_machine_is_stored_and_a_damaged_one_is_named(tmp_path):
    home, machine = str(tmp_path), Machine("书房", "me@box", ("-p", "22"), "/bin/vivactl", "/viva")
    store_machine(home, machine)
    assert (machine_names(home), stored_machine(home, "书房")) == (["书房"], machine)
    (tmp_path / "machines/书房/machine.json").write_text("[]")
    for name, code in {"书房": "UNAVAILABLE", "other": "NOT_FOUND", "../x": "INVALID", "any": "INVALID"}.items():
        with pytest.raises(VivaError) as caught:
            stored_machine(home, name)
        assert caught.value.code == code


def test_viva_is_found_behind_a_banner_or_the_owner_is_told_how_to_install_it(stopped):
    (stopped.owner_home / ".zshenv").write_text("printf 'Welcome, with no line end'\n")
    with Sshd(stopped, shell=shutil.which("zsh"), installed=False) as sshd:
        machine = new_machine("server", [sshd.destination, *sshd.arguments])
        with pytest.raises(VivaError, match="not installed on server") as caught:
            probe(machine._replace(program="~/.local/bin/vivactl"))
        assert "uv tool install" in caught.value.hint
        sshd.install()
        found, version = probe(machine)
        assert (found.program, found.home) == (f"{stopped.owner_home}/.local/bin/vivactl", str(stopped.home))
        assert version == __version__
        with pytest.raises(VivaError, match=r"has Viva 9\.9\.0"):
            probe(machine._replace(program=str(stopped.program("newer", "echo 9.9.0"))))
        if sys.platform == "linux":  # a daemon that is started through it can confine its runs
            nested = run_there(found, "bwrap", "--unshare-all", "--ro-bind", "/", "/", "--proc", "/proc", "true")
            assert nested.returncode == 0, nested.stderr
    with pytest.raises(VivaError, match=r"server does not answer: .*refused"):
        probe(machine)
