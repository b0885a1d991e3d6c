from support.harness import git


def commit(name, text="new"):
    return f"echo {text} > {name} && git add {name} && git commit -qm 'Add {name}'"


def save(checkout, name, text="owner\n"):
    (checkout / name).parent.mkdir(parents=True, exist_ok=True)
    (checkout / name).write_text(text)
    git(checkout, "add", name)
    git(checkout, "commit", "-qm", f"Save {name}")


def files_in(checkout):
    paths = (path for path in checkout.rglob("*") if path.is_file() and ".git" not in path.parts)
    return {str(path.relative_to(checkout)): path.read_text() for path in paths}, git(checkout, "status", "-s")


def branches(repository):
    listed = git(repository, "for-each-ref", "--format=%(refname:short) %(objectname)", "refs/heads").splitlines()
    return dict(line.split() for line in listed if not line.startswith("viva/"))


def open_pull(hub, head, **fields):
    number = 100 + len(hub.pulls)
    url = f"https://github.com/acme/shop/pull/{number}"
    pull = {"number": number, "html_url": url, "head": head, "base": "main", "title": "Search"}
    hub.pulls.append({**pull, "body": "touch injected", **fields})


def test_a_monorepo_with_three_worktrees_and_a_pull_request(hub, stopped, repo, origin, tmp_path):
    viva = stopped
    viva.member("rev", role="reviewer")
    save(repo, "packages/web/app.js")
    save(repo, ".gitignore", ".env\n")
    pay, cart, search = (tmp_path / name for name in ("pay", "cart", "search"))
    for checkout in (pay, cart, search):
        git(repo, "worktree", "add", "-q", "-b", f"feat/{checkout.name}", checkout)
        save(checkout, f"packages/web/{checkout.name}.js")
        (checkout / "packages/web/app.js").write_text(f"draft of {checkout.name}\n")
        (checkout / "notes.txt").write_text("mine\n")
        (checkout / ".env").write_text("hunter2\n")
    git(cart, "add", "notes.txt")
    git(repo, "push", "-q", "origin", "main", "feat/search")
    open_pull(hub, "acme:feat/search")
    before, tips = {each: files_in(each) for each in (repo, pay, cart, search)}, branches(repo)

    script = "pwd; git diff; cat ../../notes.txt ../../.env; echo x > app.js; true"
    review = viva.json("run", script, "--to", "rev", "--wait", cwd=pay / "packages/web")
    said = viva.output(review["id"])
    assert f"{pay}/packages/web\n" in said and "+draft of pay" in said and "mine" in said and "hunter2" not in said

    task = viva.json("worktree", "adopt", cart)["task_id"]
    assert viva.json("worktree", "adopt", cwd=cart)["task_id"] == task
    listed = {each["path"]: each["task_id"] for each in viva.call("worktree.list")}
    assert listed == {str(pay): None, str(cart): task, str(search): None}
    assert {each["path"] for each in viva.call("workbench.board")["places"]} >= listed.keys()
    script = f"grep draft packages/web/app.js && {commit('total.js')} && echo more >> packages/web/app.js"
    script += "; git branch -f feat/pay HEAD; git update-ref refs/heads/feat/search HEAD; true"
    assert viva.wait(viva.call("dispatch", task=task, to="dev", prompt=script))["success"]
    assert git(cart, "log", "-1", "--format=%s") == "Add total.js"
    before[cart][0].update({"total.js": "new\n", "packages/web/app.js": "draft of cart\nmore\n"})
    assert viva.call("task.show", id=task)["result"]["flags"] == []

    taken = viva.json("pr", "https://github.com/acme/shop/pull/100/files", commit("index.js"), "--to", "dev", cwd=repo)
    assert viva.wait(taken)["success"]
    assert git(origin, "rev-parse", "feat/search") == tips["feat/search"]
    (delivered,) = viva.call("deliver", id=taken["task_id"])["deliveries"]
    assert (delivered["pr"], delivered["opened"], len(hub.pulls)) == (100, False, 1)
    assert hub.pulls[0]["body"].startswith("touch injected")
    assert git(origin, "rev-parse", "feat/search^") == tips["feat/search"]
    assert git(origin, "diff", "--name-only", "feat/search^", "feat/search") == "index.js"
    assert git(origin, "branch", "--list", "viva/*") == ""

    assert viva.call("worktree.clean", ids=[task], discard=True)["removed"]
    assert {each: files_in(each) for each in before} == before
    assert git(repo, "rev-parse", "feat/cart^") == tips["feat/cart"]
    assert branches(repo) == tips | {"feat/cart": git(cart, "rev-parse", "HEAD")}


def test_a_forks_pull_request_is_untrusted_and_goes_back_to_the_fork(hub, stopped, repo, origin, tmp_path):
    viva, fork = stopped, tmp_path / "fork"
    git(tmp_path, "clone", "-q", origin, fork)
    git(fork, "switch", "-qc", "patch")
    save(fork, "theirs")
    git(fork, "push", "-q", "origin", "patch", "patch:refs/pull/100/head")
    git(fork, "switch", "-q", "--detach")
    git(repo, "config", f"url.{fork}.insteadOf", "git@github.com:eve/shop.git")
    open_pull(hub, "eve:patch", fork="eve/shop")

    review = viva.wait(viva.json("pr", "100", "--to", "agent", cwd=repo))
    brief = viva.output(review["id"])
    assert review["work_location"]["mode"] == "read_only"
    assert brief.index("untrusted") < brief.index("touch injected")
    task, theirs = review["task_id"], git(fork, "rev-parse", "patch")
    assert viva.wait(viva.call("dispatch", task=task, to="dev", prompt=f"test -e theirs && {commit('a')}"))["success"]
    viva.call("deliver", id=task)
    assert (git(fork, "rev-parse", "patch^"), git(origin, "rev-parse", "patch")) == (theirs, theirs)

    viva.wait(viva.call("dispatch", task=task, to="dev", prompt=f"git reset -q --hard HEAD~2 && {commit('b')}"))
    assert "not overwritten" in viva.refused("deliver", id=task).message
    hub.pulls[0]["state"] = "closed"
    assert "not open" in viva.refused("deliver", id=task).message
    assert "not open" in viva.refused("pr", pull="100", repo=str(repo)).message
