"""A delivery that a stop or a kill cuts in two."""

import os
import signal
import subprocess

import pytest

from support.harness import BIN, git, until

FILES = 300
COMMIT = "git add -A && git commit -qm Work"


class Gate:
    """A shell command that waits until it is opened, and tells its process group."""

    def __init__(self, folder):
        self._reached, self._open = folder / "reached", folder / "open"
        wait = f"until [ -e {self._open} ] || [ ! -e {self._reached} ]; do sleep 0.02; done"
        self.script = f"echo $$ > {self._reached}; {wait}"

    def group(self):
        return os.getpgid(int(until(lambda: self._reached.exists() and self._reached.read_text())))

    def open(self):
        self._open.touch()


@pytest.fixture
def gate(tmp_path):
    gate = Gate(tmp_path)
    yield gate
    gate.open()


def begin(viva, *arguments):
    return subprocess.Popen([BIN / "vivactl", *arguments], env=viva.env, stdout=subprocess.PIPE, text=True)


def half_merged(viva, repo, gate):
    (repo / "old").write_text("old\n")
    (repo / "notes").write_text("notes\n")
    git(repo, "add", ".")
    git(repo, "commit", "-qm", "More")
    many = f"mkdir files; for n in $(seq {FILES}); do echo $n > files/$n; done; echo changed > README.md; rm old"
    task = viva.finish(f"{many}; {COMMIT}", repo=repo)["task_id"]
    (repo / "notes").write_text("mine\n")
    (repo / ".git/info/attributes").write_text("files/200 filter=gate\n")
    git(repo, "config", "filter.gate.smudge", f"{gate.script}; cat")
    client = begin(viva, "deliver", task, "--merge")
    group = gate.group()
    assert 0 < len(os.listdir(repo / "files")) < FILES
    return task, client, group


@pytest.mark.parametrize("ending", ["stop", "kill", "kill git too"])
def test_a_merge_is_finished_on_return(viva, repo, gate, ending):
    task, client, group = half_merged(viva, repo, gate)
    if ending == "stop":
        viva.process.terminate()
        viva.process.wait()
    viva.kill()
    if ending == "kill git too":
        os.killpg(group, signal.SIGKILL)
    gate.open()
    if ending != "kill git too":  # It ends whole with no daemon at all.
        until(lambda: git(repo, "log", "-1", "--format=%s") == "Work")
    viva.start()
    assert f"Task {task} is closed" in client.communicate()[0]
    assert len(os.listdir(repo / "files")) == FILES and git(repo, "status", "--porcelain") == "M notes"
    assert len(viva.events("task.delivered")) == 1


def test_a_merge_that_cannot_be_finished_is_taken_back(viva, repo, gate):
    task, client, group = half_merged(viva, repo, gate)
    client.kill()
    client.communicate()
    viva.kill()
    os.killpg(group, signal.SIGKILL)
    (repo / "files/1").write_text("edited since\n")
    (repo / "files/10").write_text("")  # as a loss of power leaves it
    viva.start()
    (notice,) = until(lambda: viva.events("notice.posted"))
    assert "could not be finished" in notice["data"]["text"] and "files/1" in notice["data"]["text"]
    assert git(repo, "status", "--porcelain", "-uall").splitlines() == ["M notes", "?? files/1"]
    assert (repo / "files/1").read_text() == "edited since\n" and viva.call("task.show", id=task)["status"] == "open"


@pytest.mark.parametrize("hook", ["pre-receive", "post-receive"])
def test_a_push_is_recorded_on_return(viva, repo, origin, gate, hook):
    task = viva.finish(f"echo 1 > tea; {COMMIT}", repo=repo)["task_id"]
    git(repo, "config", "remote.origin.receivepack", "env -u GIT_CONFIG_PARAMETERS git-receive-pack")
    (origin / "hooks" / hook).write_text(f"#!/bin/sh\n{gate.script}\n")
    (origin / "hooks" / hook).chmod(0o755)
    client = begin(viva, "deliver", task, "--no-pr")
    group = gate.group()
    client.kill()
    client.communicate()
    viva.kill()
    os.killpg(group, signal.SIGKILL)
    gate.open()
    viva.start()
    until(lambda: viva.events("task.delivered"))
    viva.wait(viva.call("dispatch", task=task, to="dev", prompt="git commit -q --amend -m Again"))
    viva.call("deliver", id=task, no_pr=True)
    assert git(origin, "log", "--format=%s", f"main..viva/{task}/work") == "Again"
