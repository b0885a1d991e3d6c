"""The guards hold wherever the owner's home, Viva's home and the repository lie."""

import os
import shutil
import socket
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

import pytest

import vivad
from support.harness import BIN, Viva, git, make_repository, until
from support.machine import unprivileged

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="tests bubblewrap's mounts")

CONNECT = "perl -MIO::Socket::UNIX -e 'IO::Socket::UNIX->new(shift) or exit 1'"
MOVED = {"GNUPGHOME": "g:pg", "XDG_CONFIG_HOME": "xdg", "DOCKER_CONFIG": "docker", "CARGO_HOME": "cargo"}
ELSEWHERE = ["g:pg/key", "xdg/gh/hosts.yml", "docker/config.json", "cargo/credentials.toml", "store", "stowed"]
AT_HOME = [".ssh/id_rsa", ".netrc", ".config/gh/hosts.yml", ".codex/sessions/a.jsonl", ".cache/huggingface/token"]


def write(path, text="CANARY"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def with_var_tmp(folder, *shown):
    """The start of a command that has this folder as /var/tmp."""
    folder.mkdir()
    folder.chmod(0o1777)
    binds = [word for path in shown for word in ("--bind", path, path)]
    powers = [] if os.geteuid() else ["--cap-add", "ALL"]
    return [shutil.which("bwrap"), "--dev-bind", "/", "/", *powers, "--bind", folder, "/var/tmp", *binds]


@pytest.mark.parametrize(
    ("top", "home", "viva_home", "repo", "ordinary_user"),
    [
        ("/var/tmp", "link/owner", "link/owner/.cache/viva", "link/owner/代码 repo", True),
        ("/tmp", "link/owner", "link/state", "link", False),
        ("/var/tmp", "real/owner", "real/state", "real/state", False),
    ],
    ids=["nested behind a link", "all in the repository", "Viva's home is the repository"],
)
def test_the_guards_hold(top, home, viva_home, repo, ordinary_user, tmp_path):
    with ExitStack() as stack:
        root = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="viva-test-", dir=top)))
        (root / "real").mkdir()
        (root / "link").symlink_to("real")
        shutil.copytree(make_repository(root / "seed"), root / repo, dirs_exist_ok=True)
        viva, home, repo, moved = Viva(root, root / viva_home), root / home, root / repo, root / "real/moved"
        stack.callback(viva.close)
        for path in (*(home / name for name in AT_HOME), *(moved / name for name in ELSEWHERE)):
            write(path)
        write(moved / "store", "https://me:CANARY@example.invalid\n")
        write(moved / "data", "ordinary")
        (home / ".ssh/id_stowed").symlink_to(moved / "stowed")
        settings = f"[user]\nname=Owner\nemail=o@x\n[commit]\ngpgSign\n[credential]\nhelper=store --file {moved}/store"
        write(home / ".gitconfig", settings)
        sockets = [moved / name for name in ("agent", "b us", "docker.sock", "tmux")]
        for path in sockets:
            stack.enter_context(socket.create_server(str(path), family=socket.AF_UNIX))
        viva.env |= {name: str(moved / folder) for name, folder in MOVED.items()} | {
            "HOME": str(home),
            "SSH_AUTH_SOCK": str(sockets[0]),
            "DBUS_SESSION_BUS_ADDRESS": f"unix:path={moved}/b%20us,guid=1",
            "DOCKER_HOST": f"unix://{sockets[2]}",
            "TMUX": f"{sockets[3]},1,0",
        }
        user = unprivileged(root) if ordinary_user else []
        command = [*with_var_tmp(tmp_path / "var", root), *user, BIN / "vivad"]
        viva.process = subprocess.Popen(command, env=viva.env, cwd=root, stdin=subprocess.DEVNULL)
        until(viva.answers, 60)
        viva.member("dev")

        litter = f"{root.name}-litter"
        can = {
            "commit": "{ test -e .git || git init; } && git commit --allow-empty -m work",
            "cache": "mkdir -p ~/.cache/tool && touch ~/.cache/tool/file",
            "var_tmp": f"touch /var/tmp/{litter}",
            "vivactl": 'vivactl task show "$VIVA_TASK"',
        }
        cannot = {
            "credentials": f"grep -Rsq CANARY {home}/ {moved} --exclude-dir=runs",
            "helper": "printf 'url=https://example.invalid\\n' | git credential fill || git config credential.helper"
            " | grep store",
            "socket": " || ".join(f"{CONNECT} '{path}'" for path in (*sockets, viva.home / "vivad.sock")),
            "database": f"head -c1 {viva.home}/vivad.db",
            "write": " || ".join(
                f"test -w '{path}'" for path in (moved, repo / ".git/hooks", repo / ".git/config", vivad.__file__, BIN)
            ),
        }
        script = "".join(f"({command}) >/dev/null 2>&1 && echo {name}\n" for name, command in (can | cannot).items())
        for place in (repo, None):
            assert viva.output(viva.finish(script, repo=place)["id"]).split() == list(can)
        assert viva.finish(f"cat {moved}/data", allow_read=[f"{moved}/data"])["summary"] == "ordinary"
        assert not (tmp_path / "var" / litter).exists() and not (home / ".cache/tool").exists() and not viva.errors()


def test_nothing_that_a_run_leaves_is_loaded_unconfined(stopped, repo):
    stopped.env["LD_LIBRARY_PATH"] = ":/nowhere"  # as `LD_LIBRARY_PATH=$LD_LIBRARY_PATH:...` leaves it
    viva = stopped.start()
    viva.member("dev")
    plant = 'mkdir "$CARGO_HOME"; touch "$CARGO_HOME/config.toml"; git commit --allow-empty -m x; echo >libc.so.6'
    run = viva.finish(plant, repo=repo, check="true")
    # The library breaks whatever loads it: the check inside its sandbox, but not the launcher or the daemon's git.
    assert run["check"]["exit_code"] == 127 and run["changed"] and "libc.so.6" in viva.ctl("diff", run["id"]).stdout
    look = 'test -e "$CARGO_HOME/config.toml"'
    assert [viva.finish(look, repo=repo, no_sandbox=off)["exit_code"] for off in (False, True)] == [0, 1]


def test_a_repository_is_widened_and_a_sockets_folder_outlasts_its_server(viva, repo):
    with tempfile.TemporaryDirectory(prefix="viva-test-", dir="/tmp") as top:
        service, out = Path(top, "run/service"), Path(top, "out")
        service.parent.mkdir()
        out.mkdir()
        wider = ["--allow-write", out, "--allow-socket", service.parent, "--pass-env", "EXTRA"]
        viva.ctl("repo", "set", repo, *wider, env={"EXTRA": "given"})
        script = f"{CONNECT} {service} && touch {out}/up; until [ -e {out}/go ]; do sleep 0.02; done; "
        with socket.create_server(str(service), family=socket.AF_UNIX):
            run = viva.run(f'{script}{CONNECT} {service} && ! rm -f {service} && echo "$EXTRA"', repo=repo)
            until((out / "up").exists)
        service.unlink()
        with socket.create_server(str(service), family=socket.AF_UNIX):
            (out / "go").touch()
            assert viva.output(viva.wait(run)["id"]).endswith("given\n")
        assert not viva.finish(f'test -w {out} || test -e {service} || test "$EXTRA"')["success"]


def test_a_wide_opening_leaves_credentials_and_viva_closed(viva, repo, tmp_path):
    write(viva.owner_home / ".ssh/key")
    closed = [viva.home, viva.owner_home / ".ssh", repo / ".git/hooks", viva.bin]
    script = "".join(f"touch '{path}/new' || mv '{path}' '{path}.old' && echo '{path}'\n" for path in closed)
    script = f"exec 2>/dev/null; {script}cat ~/.ssh/key; touch '{repo}/.git/new' {tmp_path}/new ~/new"
    run = viva.finish(script, repo=repo, allow_write=[str(tmp_path), str(viva.owner_home)])
    assert run["success"] and viva.output(run["id"]) == "" and (viva.owner_home / "new").exists()
    assert not (repo / ".git/new").exists()
    assert viva.finish("git config a.b c", repo=repo, allow_write=[str(repo / ".git")])["success"]
    assert git(repo, "config", "a.b") == "c"


def test_a_sandbox_that_breaks_later_is_noticed(stopped):
    bwrap = stopped.program("bwrap", f'exec {shutil.which("bwrap")} "$@"')
    stopped.start().member("dev")
    assert stopped.finish("mkdir -p ~/.cache/tool")["success"] and not (stopped.owner_home / ".cache").exists()
    stopped.call("queue.pause")
    queued = stopped.run("true")
    bwrap.write_text("#!/bin/sh\necho 'bwrap: No permissions to create new namespace' >&2; exit 1")
    refusal = stopped.refused("run", text="true", to="dev", no_repo=True)
    assert "No permissions" in refusal.message and "sandbox off" in refusal.hint
    stopped.call("queue.resume")
    assert "sandbox off" in until(lambda: str(stopped.json("status")["attention"]).strip("[]"))
    assert not stopped.json("executions", "--task", queued["task_id"])
