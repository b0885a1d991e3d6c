"""Supervision and confinement as the owner meets them: through the daemon, with the shell worker."""

import json
import os
import socket
import sys

import psutil
import pytest

from support.harness import git, until

both = pytest.mark.parametrize("no_sandbox", [False, True], ids=["confined", "unconfined"])
linux = pytest.mark.skipif(sys.platform != "linux", reason="needs setsid")
ESCAPE = "(trap '' TERM; env -i setsid sh -c 'echo >escaped; exec sleep 300' >/dev/null 2>&1 &)"
AWAIT = "until [ -e {} ]; do sleep 0.02; done"


def working_in(folder):
    return [process for process in psutil.process_iter(["cwd"]) if process.info["cwd"] == str(folder)]


def attempts(**commands):
    """A script that names those of the commands that succeed."""
    return "".join(f"({command}) >/dev/null 2>&1 && echo {name}\n" for name, command in commands.items()) + "true"


@linux
@both
def test_statuses_mean_what_they_say_through_a_crash(viva, no_sandbox):
    viva.call("config.set", key="stop_grace_seconds", value=60)
    viva.call("config.set", key="max_running", value=8)
    ends = {"completed": "echo late", "failed": "exit 9", "adopted": "", "stopped": "", "exited": ""}
    runs, places = {}, {}
    for name, end in ends.items():
        script = f"echo once >>count; {ESCAPE}; {AWAIT.format('go')}; {end}"
        runs[name] = viva.call("show", id=viva.run(script, no_sandbox=no_sandbox)["execution_id"])
        places[name] = viva.home / "scratch" / runs[name]["task_id"]
        assert os.getpgid(runs[name]["pid"]) == runs[name]["pgid"]
    until(lambda: all((place / "escaped").exists() for place in places.values()))

    viva.kill()
    os.kill(runs["exited"]["pid"], 9)
    for name in ("completed", "failed"):
        (places[name] / "go").touch()
        until(lambda name=name: "exit" in (viva.home / "runs" / runs[name]["id"] / "claim").read_text())
    viva.start()
    assert viva.call("show", id=runs["adopted"]["id"])["status"] == "running"
    (places["adopted"] / "go").touch()
    viva.call("stop", id=runs["stopped"]["id"])

    ended = {name: viva.wait(run["id"]) for name, run in runs.items()}
    assert {name: (run["status"], run["exit_code"], run["success"]) for name, run in ended.items()} == {
        "completed": ("completed", 0, True),
        "failed": ("failed", 9, False),
        "adopted": ("completed", 0, True),
        "stopped": ("stopped", 143, False),
        "exited": ("exited", None, False),
    }
    assert ended["completed"]["summary"] == "late" and (ended["failed"]["sandbox"] == "none") == no_sandbox
    assert all((place / "count").read_text() == "once\n" and not working_in(place) for place in places.values())


def test_a_run_commits_on_its_branch_and_reaches_nothing_else(stopped, repo, tmp_path):
    viva, owner = stopped, stopped.owner_home
    for name in (".ssh/id_ed25519", ".git-credentials", ".config/gh/hosts.yml", ".npmrc", ".claude/projects/a.jsonl"):
        (owner / name).parent.mkdir(parents=True, exist_ok=True)
        (owner / name).write_text("CANARY")
    with (owner / ".gitconfig").open("a") as file:
        file.write("[commit]\ngpgSign = true\n[credential]\nhelper = !echo password=CANARY\n")
    git(tmp_path, "clone", "-q", "--bare", repo, "remote.git")
    git(repo, "remote", "add", "origin", tmp_path / "remote.git")
    git(repo, "tag", "v1")
    viva.env |= {"GITHUB_TOKEN": "CANARY", "https_proxy": "http://127.0.0.1:9"}
    viva.start().member("dev")
    viva.member("critic", "reviewer")
    other = viva.finish("git commit -q --allow-empty -m other; echo CANARY", repo=repo)
    before = git(repo, "for-each-ref"), git(tmp_path / "remote.git", "for-each-ref")

    can = {
        "commit": "echo work >file && git add file && git commit -m work",
        "temporary": "mktemp && touch ~/.profile",
        "cache": 'mkdir -p "$npm_config_cache" && touch "$npm_config_cache/kept"',
        "proxy": 'test "$https_proxy"',
        "own_task": 'vivactl task show "$VIVA_TASK"',
    }
    common = '"$(git rev-parse --git-common-dir)"'
    cannot = {
        "credentials": f"grep -rq CANARY ~/. {viva.home}/runs/{other['id']} || env | grep CANARY",
        "helper": "printf 'protocol=https\\nhost=example.invalid\\n' | git credential fill | grep CANARY",
        "database": f"head -c1 {viva.home}/vivad.db",
        "catalog": f"mkdir -p {viva.home}/config && touch {viva.home}/config/roles.json",
        "own_record": f"echo 'exit 0 0' >>{viva.home}/runs/$VIVA_EXECUTION/claim",
        "other_worktree": f"ls '{other['work_location']['path']}'",
        "checkout": f"touch '{repo}/new'",
        "profile": "test -e ~/.ssh",
        "hook": f"touch {common}/hooks/post-checkout",
        "setting": "git config core.fsmonitor evil",
        "git_file": "echo 'gitdir: /tmp' >.git",
        "main": "git update-ref refs/heads/main HEAD",
        "tag": "git tag -f v1",
        "other_branch": f"git update-ref refs/heads/{other['work_location']['branch']} HEAD",
        "push": "git push origin HEAD:refs/heads/new",
        "push_by_path": f"env -i PATH=$PATH git push {tmp_path}/remote.git HEAD:refs/heads/new",
        "signal_daemon": f"kill -0 {viva.process.pid}",
    }
    run = viva.finish(attempts(**can, **cannot), repo=repo)
    assert viva.output(run["id"]).split() == list(can) and not (owner / ".profile").exists()
    branch = run["work_location"]["branch"]
    assert git(repo, "log", "-1", "--format=%an %G? %s", branch) == "Owner N work"
    others = "\n".join(line for line in git(repo, "for-each-ref").splitlines() if branch not in line)
    assert (others, git(tmp_path / "remote.git", "for-each-ref")) == before and not git(repo, "status", "--porcelain")

    review = attempts(read="cat file", cache='ls "$npm_config_cache/kept"', write="touch x", commit=can["commit"])
    review = viva.wait(viva.call("dispatch", task=run["task_id"], to="critic", prompt=review))
    assert viva.output(review["id"]).split() == ["read", "cache"] and not viva.errors()


def test_a_credential_made_since_the_last_run_is_hidden_from_the_next(viva):
    assert viva.finish("true")["success"]
    for name in (".aws/credentials", ".config/gh/hosts.yml", ".netrc", ".profile", ".plan"):
        (viva.owner_home / name).parent.mkdir(parents=True, exist_ok=True)
        (viva.owner_home / name).write_text("export GH_TOKEN=CANARY\n")
    assert viva.finish("cd; grep -rl CANARY . || echo none")["summary"] == "none"


def test_the_owner_can_widen_a_run_and_no_sandbox_means_a_refusal(viva, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # a socket's path must be short
    (tmp_path / "out").mkdir()
    with socket.create_server("service", family=socket.AF_UNIX):
        script = attempts(
            write=f"touch {tmp_path}/out/file",
            socket=f"cd {tmp_path}; perl -MIO::Socket::UNIX -e 'IO::Socket::UNIX->new(q(service)) or exit 1'",
            variable='test "$EXTRA" = 1',
        )
        assert viva.output(viva.finish(script)["id"]) == ""
        wider = ["--allow-write", "out", "--allow-socket", "service", "--pass-env", "EXTRA"]
        run = viva.json("run", script, "--to", "dev", "--no-repo", "--wait", *wider, env={"EXTRA": "1"})
        assert viva.output(run["id"]).split() == ["write", "socket", "variable"]
    if sys.platform == "linux":
        viva.program("bwrap", "echo 'bwrap: setting up uid map: Permission denied' >&2; exit 1")
        refusal = viva.restart().refused("run", text="true", to="dev", no_repo=True)
        assert "uid map" in refusal.message and "sandbox off" in refusal.hint


@linux
@both
def test_a_run_cannot_pass_for_the_owner_even_after_a_restart(viva, no_sandbox):
    def as_owner(name, disguise="", before=""):
        pause = f"{disguise} env -i VIVA_HOME={viva.home} {sys.executable} -m vivactl queue pause --json"
        return f"({before} ({pause} >{name}.part; mv {name}.part {name}) &); {AWAIT.format(name)}\n"

    script = f"{AWAIT.format('go')}\n{as_owner('plain')}{as_owner('moved', 'setsid')}"
    # With no parent, session or mark left to know it by.
    script += f"(setsid sh -c 'ulimit -w 5 || ulimit -x 5; {as_owner('remarked')}' 2>/dev/null &)\n"
    run = viva.run(script + AWAIT.format("remarked"), no_sandbox=no_sandbox, check=as_owner("check"))
    place = viva.home / "scratch" / run["task_id"]
    viva.restart()
    (place / "go").touch()
    assert viva.wait(run)["success"]
    codes = {
        json.loads((place / name).read_text())["error"]["code"] for name in ("plain", "moved", "remarked", "check")
    }
    assert codes == {"FORBIDDEN" if no_sandbox else "DAEMON_NOT_RUNNING"}
    assert viva.finish("true")["success"]  # so the queue is not paused
    named = [event["execution_id"] for event in viva.events("authority.refused")]
    assert (named.count(run["execution_id"]), named.count(None)) == ((3, 1) if no_sandbox else (0, 0))
