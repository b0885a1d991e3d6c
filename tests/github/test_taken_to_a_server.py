"""Submodules, large files, issues, pull requests and branches reach a machine that has no access of its own."""

import json
import shutil
import subprocess

from support.harness import git, make_repository, until
from support.two_machines import add, server_for


def test_a_server_gets_all_from_the_laptop(stopped, hub, origin, repo):
    laptop = stopped

    def there(*arguments, code=0):
        return json.loads(laptop.ctl("--machine", "server", *arguments, "--json", cwd=repo, code=code).stdout)

    def own(script):
        done = subprocess.run(["sh", "-ec", script], cwd=repo, env=laptop.env, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr

    def settled():
        until(lambda: server.call("wait", all=True, seconds=5)["done"])

    with server_for(laptop) as server:
        server.start().member("dev")
        add(laptop, server)
        own("git push -q origin main:refs/heads/search")
        hub.add_issue("茶 is cold")
        url = "https://github.com/acme/shop/pull/100"
        hub.pulls.append({"number": 100, "html_url": url, "head": "acme:search", "base": "main", "title": "Search"})
        issue = there("issue", "1")
        assert issue["github"]["issue"] == 1 and "茶 is cold" in issue["title"] and "untrusted" in issue["intent"]
        assert "never given" in server.refused("dispatch", task=issue["id"], to="dev").message

        # The author pushes after it is taken up, and before its first run.
        pull = there("pr", "100", "Go on.")["id"]
        theirs = git(origin, "commit-tree", "-p", "search", "-m", "Theirs", "search^{tree}")
        git(origin, "update-ref", "refs/heads/search", theirs)
        there("dispatch", "--task", pull, "--to", "dev", "--prompt", "echo a > a; git add a; git commit -qm Ours")
        settled()
        assert there("deliver", pull)["deliveries"][0]["pr"] == 100 and len(hub.pulls) == 1
        assert git(origin, "log", "--format=%s", "search").split() == ["Ours", "Theirs", "Start"]

        # One from a fork goes back to the fork, which only the laptop reaches.
        git(laptop.root, "clone", "-q", "--bare", origin, fork := laptop.root / "fork")
        git(fork, "branch", "patch", theirs := git(fork, "commit-tree", "-p", "main", "-m", "Eve", "main^{tree}"))
        git(fork, "push", "-q", "origin", "patch", "patch:refs/pull/101/head")
        git(repo, "config", f"url.{fork}.insteadOf", "git@github.com:eve/shop.git")
        hub.pulls.append(hub.pulls[0] | {"number": 101, "head": "eve:patch", "fork": "eve/shop"})
        pull = there("pr", "101", "echo a > a; git add a; git commit -qm Ours", "--to", "dev")["id"]
        settled()
        assert there("deliver", pull)["deliveries"][0]["pr"] == 101 and len(hub.pulls) == 2
        assert git(fork, "rev-parse", "patch^") == git(origin, "rev-parse", "patch") == theirs

        # The second run must find the branch as the first left it, though the laptop has none of that name.
        for name in "bc":
            work = f"echo {name} > {name}; git add .; git commit -qm {name}"
            task = there("run", work, "--to", "dev", "--branch", "feat/茶")["task_id"]
            settled()
        there("deliver", task, "--no-pr")
        assert git(origin, "log", "--format=%s", "feat/茶").split() == ["c", "b", "Start"]

        for each in server.call("task.list"):
            server.call("task.close", id=each["id"])
        lib = make_repository(laptop.root / "lib")
        own(f"git -c protocol.file.allow=always submodule -q add {lib} 库; git lfs install; git lfs track '*.bin'")
        own("echo large > old.bin; git add .; git commit -qm Large")
        shutil.rmtree(lib)
        work = "cat 库/README.md old.bin > new.bin; git add .; git commit -qm New"
        task = there("run", work, "--to", "dev", "--check", "grep hello 库/README.md && grep large new.bin")["task_id"]

        # A member makes a commit that git will not fetch, which holds up only its own task.
        forged = "git cat-file commit HEAD | sed '/^author/s/>//' | git hash-object -t commit -w --stdin --literally"
        work = f"echo x > x; git add x; git commit -qm Bad; git reset -q --hard $({forged})"
        bad = server.run(work, repo=server.call("copy.list")[0]["path"])["task_id"]
        settled()
        landed = there("land", code=1)
        assert [[each["task_id"] for each in landed[kind]] for kind in ("landed", "failed")] == [[task], [bad]]
        assert not (repo / "x").exists()
        assert (repo / "new.bin").read_text() == "hello\nlarge\n" and "oid sha256" in git(repo, "show", "main:new.bin")
        assert not server.errors()
