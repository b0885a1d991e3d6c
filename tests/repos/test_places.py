"""Projects, settings and clean-up, through the daemon."""

import shutil

from support.harness import git, make_repository, until

COMMIT = "git add -A; git commit -qm work"


def test_one_repository_needs_no_thought_and_several_projects_must_be_named(viva, tmp_path):
    repo, other = make_repository(tmp_path / "work/我的 app"), make_repository(tmp_path / "elsewhere/我的 app")
    work = viva.json("workspace", "add", "工作", "--path", tmp_path / "work")
    first, second = (viva.call("task.add", text="x", repo=[str(each)]) for each in (repo, other))
    projects = viva.json("project", "list")
    assert [(each["name"], each["workspace"]) for each in projects] == [("我的 app", "工作"), ("我的 app-2", "default")]
    assert (first["project_id"], first["workspace_id"]) == (projects[0]["id"], work["id"])

    both = viva.json("project", "add", "both", "--repo", repo, "--repo", other)
    assert "--project" in viva.refused("task.add", text="x", repo=[str(repo)]).hint
    assert "not a repository of" in viva.refused("task.add", text="x", repo=[str(other)], project="我的 app").message
    assert viva.refused("project.add", name=" both ").code == "CONFLICT"
    viva.call("repo.set", path=str(other), check="test -e second")
    script = f'touch first; {COMMIT}; cd "$(sed -n "s/^The task also spans \\(.*\\)\\.$/\\1/p" "$VIVA_BRIEF")"'
    script += f"; touch second; {COMMIT}; git config core.hooksPath"
    run = viva.wait(viva.call("run", text=script, to="dev", repo=[str(repo), str(other)]))
    assert run["success"] and run["check"]["passed"] and run["project_id"] == both["id"]
    assert [each["commits_total"] for each in run["evidence"]] == [1, 1]
    assert [each["files_changed"] for each in viva.call("diff", id=run["id"])] == [1, 1]

    assert [each["id"] for each in viva.call("task.list", workspace="工作")] == [run["task_id"], first["id"]]
    assert [each["id"] for each in viva.call("task.list", project="我的 app-2")] == [second["id"]]
    assert [each["id"] for each in viva.json("task", "list", "--repo", ".", cwd=other)] == [
        run["task_id"],
        second["id"],
    ]
    assert [len(viva.call("executions", repo=str(path))) for path in (other, tmp_path)] == [1, 0]
    viva.call("workspace.use", id="default")
    assert [each["path"] for each in viva.call("repo.list")] == [str(other)]
    assert viva.call("worktree.list") == [] and len(viva.call("worktree.list", workspace="all")) == 2
    viva.call("project.unbind", id="both", repo=str(repo))
    assert viva.call("task.add", text="x", repo=[str(repo)])["workspace_id"] == work["id"]
    assert viva.refused("project.remove", id="both").code == "CONFLICT"
    for name in ("known", "bare"):
        viva.call("project.add", name=name)
    viva.call("knowledge.add", kind="project_knowledge", title="t", body="b", provenance="p", project="known")
    assert "has knowledge" in viva.refused("project.remove", id="known").message
    assert viva.call("project.remove", id="bare")["name"] == "bare"


def test_lists_agree_on_the_repository_that_a_path_means(viva, tmp_path):
    outer, inner = make_repository(tmp_path / "app"), make_repository(tmp_path / "app/vendor/库")
    git(inner, "worktree", "add", "-q", outer / "feature")
    _, run = (viva.finish("true", repo=each) for each in (outer, inner))

    def listed(path):
        keys = {"task.list": "id", "executions": "task_id", "worktree.list": "task_id"}
        return [[each[key] for each in viva.call(command, repo=str(path))] for command, key in keys.items()]

    task = run["task_id"]
    for path in (inner, inner / "README.md", outer / "feature", run["work_location"]["path"]):
        assert listed(path) == [[task], [task], [task, None]]  # the last is the owner's own worktree
    shutil.rmtree(inner)
    assert listed(inner) == [[run["task_id"]]] * 3


def test_a_worktree_is_made_ready_by_the_owners_settings(viva, tmp_path):
    repo, shared = make_repository(tmp_path / "app"), tmp_path / "shared"
    shared.mkdir()
    (repo / ".gitignore").write_text("node_modules/\n")
    git(repo, "add", ".")
    git(repo, "commit", "-qm", "Ignore")
    setup = f'mkdir node_modules && echo "${{#REGISTRY}}" >node_modules/x && ! touch "{repo}/escaped"'
    flags = ("--setup", setup, "--check", "test -e node_modules/x", "--ports", 3, "--allow-write", shared)
    secrets = {"REGISTRY": "hunter2-hunter2", "FLAVOUR": "mint"}
    viva.ctl("repo", "set", *flags, "--setup-env", "REGISTRY", "--pass-env", "FLAVOUR", cwd=repo, env=secrets)
    trial = viva.json("repo", "check", repo)
    assert [(each["name"], each["passed"]) for each in trial["steps"]] == [
        (name, True) for name in ("worktree", "setup", "commit", "check")
    ]
    assert git(repo, "branch", "--list", "viva/*") == ""

    script = f'echo "$(cat node_modules/x) [$REGISTRY] $FLAVOUR $((VIVA_PORT_LAST - PORT))"; touch {shared}/$PORT'
    runs = [viva.wait(each) for each in [viva.run(script, repo=repo) for _ in range(2)]]
    assert [(run["summary"], run["check"]["passed"], run["changed"]) for run in runs] == [
        ("15 [] mint 2", True, False)
    ] * 2
    assert len(list(shared.iterdir())) == 2
    task = runs[0]["task_id"]
    assert viva.wait(viva.call("dispatch", task=task, to="dev"))["success"], "setup ran twice"
    assert viva.call("worktree.clean", ids=[task], artifacts=True)["freed_bytes"] > 0
    assert viva.wait(viva.call("dispatch", task=task, to="dev"))["summary"] == "0 [] mint 2"

    (evidence,) = viva.finish(f"touch ghp_{'a1B2' * 9}.txt", repo=repo)["evidence"]
    assert evidence["uncommitted"] == ["[redacted].txt"]

    viva.call("repo.set", path=str(repo), setup='echo "denied: $REGISTRY"; exit 7')
    refusal = viva.refused("run", text="true", to="dev", repo=[str(repo)])
    assert "setup command" in refusal.message and "exit code 7: denied" in refusal.message
    assert "FAILED setup" in viva.ctl("repo", "check", repo, code=1).stdout
    assert not any(b"hunter2" in file.read_bytes() for file in viva.home.glob("vivad.db*"))
    viva.call("repo.set", path=str(repo), unset=["setup", "setup-env", "check"])
    assert viva.wait(viva.call("dispatch", task=viva.call("task.list")[0]["id"], to="dev"))["success"]
    assert not any("hunter2" in file.read_text() for file in (viva.home / "passed").rglob("*.json"))


def test_setup_runs_once_through_a_crash(viva, tmp_path):
    repo, shared = make_repository(tmp_path / "app"), tmp_path / "shared"
    shared.mkdir()
    setup = f"echo >>{shared}/count; until [ -e {shared}/go ]; do sleep 0.02; done"
    viva.call("repo.set", path=str(repo), setup=setup, allow_write=[str(shared)])
    viva.call("queue.pause")
    queued = viva.run("true", repo=repo)
    viva.call("queue.resume")
    until((shared / "count").exists)
    viva.restart()
    (shared / "go").touch()
    assert viva.wait(queued)["success"] and (shared / "count").read_text() == "\n"


def test_cleaning_loses_nothing(viva, tmp_path):
    repo, moved = make_repository(tmp_path / "app"), make_repository(tmp_path / "moved")
    scripts = {name: f"echo {name} >{name}; {COMMIT}" for name in ("squashed", "unmerged", "deleted")}
    scripts |= {"unchanged": "true", "open": "true", "uncommitted": "echo precious >notes"}
    runs = {name: viva.finish(script, repo=repo) for name, script in scripts.items()}
    runs["moved"] = viva.finish("true", repo=moved)
    ids = {name: run["task_id"] for name, run in runs.items()}
    names = {id: name for name, id in ids.items()}
    for name in ids.keys() - {"open"}:
        viva.call("task.close", id=ids[name])
    git(repo, "merge", "--squash", runs["squashed"]["work_location"]["branch"])
    git(repo, "commit", "-qm", "Squash")
    shutil.rmtree(runs["deleted"]["work_location"]["path"])
    moved.rename(tmp_path / "away")

    states = {names[each["task_id"]]: each["state"] for each in viva.call("worktree.list")}
    special = {"squashed": "merged", "open": "unchanged", "deleted": "missing", "moved": "missing"}
    assert states == {name: name for name in ids} | special
    assert "no git repository" in viva.ctl("worktree", "list").stdout
    assert len(viva.call("worktree.clean", dry_run=True)["removed"]) == 2 and len(viva.call("worktree.list")) == 7
    cleaned = viva.json("worktree", "clean")
    assert {names[each["task_id"]] for each in cleaned["removed"]} == {"squashed", "unchanged"}
    assert len(cleaned["kept"]) == 5 and all(each["reason"] for each in cleaned["kept"])
    assert "+squashed" in viva.call("diff", id=ids["squashed"])[0]["patch"]

    refs = {names[each["task_id"]]: each["recovery"] for each in viva.call("worktree.clean", discard=True)["removed"]}
    assert refs.keys() == {"unmerged", "deleted", "uncommitted"}
    assert git(repo, "show", f"{refs['uncommitted']}:notes", f"{refs['deleted']}:deleted") == "precious\ndeleted"
    assert git(repo, "branch", "--list", "viva/*", "--format=%(refname:short)") == f"viva/{ids['open']}/work"
    assert viva.finish("cat squashed", repo=repo, after=[ids["squashed"]])["success"]
    assert "discarded" in viva.refused("run", text="x", to="dev", repo=[str(repo)], after=[ids["unmerged"]]).message


def test_the_queue_waits_for_room_and_old_logs_go(viva):
    viva.call("config.set", key="min_free_mb", value=str(2**40))
    queued = viva.run("echo kept >file")
    assert "disk is nearly full" in queued["waiting"]
    until(lambda: viva.call("status")["attention"])
    viva.call("config.set", key="min_free_mb", value="1")
    kept, closed = viva.wait(queued), viva.finish("echo hello")
    assert not viva.call("status")["attention"]
    for each in (kept, closed):
        viva.call("task.close", id=each["task_id"])
    (viva.home / "runs/not-vivas").mkdir()
    viva.call("config.set", key="log_retention", value="1s")
    until(lambda: [each.name for each in (viva.home / "scratch").iterdir()] == [kept["task_id"]])
    until(lambda: [each.name for each in (viva.home / "runs").iterdir()] == ["not-vivas"])
    assert viva.call("show", id=closed["id"])["summary"] == "hello"
    assert "session show" in viva.refused("logs", id=closed["id"]).hint
