"""`land` and `deliver` for work done on another machine, which has no login and no right to push."""

import json
import subprocess

import pytest

from support.harness import BIN, git, until
from support.two_machines import add, server_for
from vivactl.client import Refusal


def commit(repository, name):
    (repository / name).write_text(name)
    git(repository, "add", name)
    git(repository, "commit", "-qm", name)


def test_work_comes_home_only_as_it_was_proven(stopped, hub, origin, repo):
    laptop = stopped

    def there(*arguments, **options):
        return laptop.ctl("--machine", "server", *arguments, cwd=repo, **options)

    def finished(*names):
        texts = (f"echo {name} > {name}; git add .; git commit -qm {name}; echo left > {name}.2" for name in names)
        lines = "\n".join(json.dumps({"text": text}) for text in texts)
        tasks = [
            it["task_id"]
            for it in json.loads(there("run", "--batch", "-", "--to", "dev", "--json", input=lines).stdout)
        ]
        until(lambda: server.call("wait", all=True, seconds=5)["done"])
        return tasks

    def status(task):
        return server.call("task.show", id=task)["status"]

    with server_for(laptop) as server:
        server.start().member("dev")
        add(laptop, server)
        waits = server.root / "waits"
        waits.mkdir()
        # It passes but for `bad` beside `mine`, and waits with `slow` until the owner has committed.
        check = f"while [ -e slow -a ! -e later ] && [ ! -e {waits}/go ]; do touch {waits}/testing; sleep 0.05; done"
        laptop.call("repo.set", path=str(repo), check=f"{check}; ! [ -e bad -a -e mine ]")
        there("repo", "set", "--allow-write", waits)
        copy = server.call("copy.list")[0]["path"]
        good, bad, pull, late = finished("good", "bad", "pull", "late")
        assert "only a copy" in server.refused("land", ids=[good]).message

        # As its page and its workbench ask. They are given the same command for the laptop, with the tasks' names.
        (told,) = server.call("land", among=[good], push=True, dry_run=True)["failed"]
        assert f"`vivactl --machine server land {good} --push`" in told["reason"]
        told = server.refused("deliver", id=pull, branch="茶", uncommitted="leave").message
        assert f"`vivactl --machine server deliver {pull} --uncommitted leave --as '茶'`" in told

        # The owner's branch and the remote's have parted since, and a file of the owner's is in the way.
        other = laptop.root / "colleague"
        git(laptop.root, "clone", "-q", origin, other)
        commit(other, "theirs")
        git(other, "push", "-q")
        commit(repo, "mine")
        (repo / "good").write_text("my notes")
        before = git(repo, "rev-parse", "main")
        assert "was not merged" in there("land", bad, "--json", code=1).stderr
        assert "cannot take the merge" in there("land", good, "--json", code=1).stderr
        (repo / "good").unlink()
        assert "Would squash" in there("land", good, "--dry-run", "--squash").stdout
        assert git(repo, "rev-parse", "main") == before and status(good) == "open"

        # The owner commits while it is tested. Then the link is cut, just after the push.
        commit(repo, "slow")
        (origin / "hooks/post-receive").write_text(
            f"#!/bin/sh\ntouch {waits}/pushed; while [ ! -e {waits}/cut ]; do sleep 0.05; done\n"
        )
        (origin / "hooks/post-receive").chmod(0o755)
        land = [BIN / "vivactl", "--machine", "server", "land", good, "--push", "--squash", "--json"]
        with subprocess.Popen(land, env=laptop.env, cwd=repo, stderr=subprocess.PIPE, text=True) as landing:
            until(lambda: (waits / "testing").exists() or landing.poll() is not None)
            commit(repo, "later")
            (waits / "go").touch()
            until(lambda: (waits / "pushed").exists() or landing.poll() is not None)
            landing.kill()
            assert "tests the work again" in landing.stderr.read()
        laptop.kill()
        (waits / "cut").touch()
        assert status(good) == "open"
        laptop.start()
        assert f"earlier delivery: {good}" in there("land", good, "--push", "--squash").stderr
        assert status(good) == "closed" and not list(server.home.glob(f"worktrees/*/{good}"))
        assert git(origin, "rev-parse", "main") == git(repo, "rev-parse", "main") == git(copy, "rev-parse", "main")
        assert git(repo, "log", "--format=%s", "main").split("\n").count("good") == 1
        assert {"good", "good.2", "mine", "theirs", "later"} <= {each.name for each in repo.iterdir()}
        assert not git(repo, "status", "--porcelain") and not laptop.call("homeward.receipts", machine="server")

        # A pull request, with the laptop's login and its hook.
        (repo / ".git/hooks/pre-push").write_text(f"#!/bin/sh\ntouch {waits}/hooked\n")
        (repo / ".git/hooks/pre-push").chmod(0o755)
        # The link is cut during the push, and comes back before the server is told.
        (waits / "cut").unlink()
        (waits / "pushed").unlink()
        deliver = [*land[:3], "deliver", pull, "--as", "feat/pull", "--uncommitted", "include"]
        with subprocess.Popen(deliver, env=laptop.env, cwd=repo, stdout=subprocess.PIPE, text=True) as delivering:
            until(lambda: (waits / "pushed").exists() or delivering.poll() is not None)
            server.sshd.stop()
            (waits / "cut").touch()
            until(lambda: hub.pulls or delivering.poll() is not None)
            server.sshd.start()
            assert "Opened https://" in delivering.stdout.read() and len(hub.pulls) == 1
        assert git(origin, "rev-parse", "feat/pull") in hub.pulls[0]["body"] and (waits / "hooked").exists()
        assert server.call("task.show", id=pull)["github"]["pr"] == 100

        # What a server says cannot push the owner's branch, nor land other files than it tested.
        order = {"landing": {"ids": [late], "pr": True}}
        (parcel,) = server.call("homeward.offer", order=order)["parcels"]
        git(repo, "fetch", "-q", copy, parcel["commit"])
        with pytest.raises(Refusal, match="not its branch"):
            laptop.call("homeward.ship", machine="server", order=order, parcels=[parcel | {"branch": "main"}])
        order = {"landing": {"ids": [late]}}
        footing = laptop.call("homeward.footing", order=order, origin=str(repo), into="main")
        untested = parcel | {"tested": git(repo, "rev-parse", "main^{tree}")}
        with pytest.raises(Refusal, match="do not give the files that were tested"):
            laptop.call("homeward.ship", machine="server", order=order, parcels=[untested], footings=[footing])

        # By default, all that is ready, and the rest is named with a command that works here.
        landed = json.loads(there("land", "--json", code=None).stdout)
        assert [(each["task_id"], each["status"]) for each in landed["landed"]] == [(late, "closed")]
        hints = {each["task_id"]: each["hint"] for each in landed["left"] + landed["failed"]}
        assert hints.keys() == {bad, pull} and all("`vivactl --machine server " in each for each in hints.values())
        assert (repo / "late").exists() and not (repo / "bad").exists() and not server.errors()
