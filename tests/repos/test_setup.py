"""Setup's secrets and commit hooks, through the daemon."""

from support.harness import git, make_repository

COMMIT = "git add -A; git commit -qm work"


def project(path, files):
    make_repository(path)
    for name, text in files.items():
        (path / name).parent.mkdir(parents=True, exist_ok=True)
        (path / name).write_text(text)
    git(path, "add", ".")
    git(path, "commit", "-qm", "Fill")
    return path


def test_a_setup_secret_never_meets_what_a_member_wrote(viva, tmp_path):
    install = """mkdir -p node_modules "$npm_config_cache"; cd "$npm_config_cache"
        [ -z "$TOKEN" ] || echo private >package
        cp package "$OLDPWD/node_modules/" || exit
        [ ! -e plugin ] || . ./plugin\n"""
    app = project(tmp_path / "app", {".gitignore": "node_modules/\n", "install.sh": install})
    viva.call("repo.set", path=str(app), setup="sh install.sh", setup_env=["TOKEN"], env={"TOKEN": "hunter2-hunter2"})
    look = "cat node_modules/*"
    note = 'echo "[${#TOKEN}]" >"$OLDPWD/node_modules/seen"'
    edit = f"""echo '{note}' >"$npm_config_cache/plugin"; echo '# edited' >>install.sh; {COMMIT}"""
    task = viva.finish(edit, repo=app)["task_id"]
    assert viva.finish(look, repo=app)["summary"] == "private"
    assert viva.finish(look, repo=app, after=[task])["summary"] == "private\n[0]"
    viva.call("worktree.clean", ids=[task], artifacts=True)
    assert viva.wait(viva.call("dispatch", task=task, to="dev", prompt=look))["summary"] == "private\n[0]"
    assert "without TOKEN" in viva.refused("run", text="x", to="dev", repo=[str(app)], base=f"viva/{task}/work").hint
    viva.call("worktree.clean", ids=[each["id"] for each in viva.call("worktree.list")], discard=True)
    assert not any(viva.home.glob("caches/*-t??????"))


def test_hooks_laid_out_as_husky_does_run_confined(viva, tmp_path):
    hook = f"touch {tmp_path}/app/escaped 2>/dev/null; sh node_modules/lint"
    app = project(tmp_path / "app", {".gitignore": "node_modules/\n", ".husky/pre-commit": hook})
    (app / ".husky/_").mkdir()
    (app / ".husky/_/.gitignore").write_text("*")
    (app / ".husky/_/pre-commit").write_text('#!/bin/sh\nsh "$(dirname "$0")/../pre-commit"')
    (app / ".husky/_/pre-commit").chmod(0o755)
    git(app, "config", "core.hooksPath", ".husky/_")
    # As husky's `prepare` script, it tries to install the hooks and only complains if it cannot.
    setup = "mkdir node_modules; echo 'test ! -e bad' >node_modules/lint; git config core.hooksPath .husky/_ || :"
    viva.call("repo.set", path=str(app), setup=setup)
    trial = viva.call("repo.check", path=str(app))
    assert trial["passed"] and trial["steps"][2]["detail"] == "git commit"
    scripts = (f"touch good; {COMMIT}", f"touch bad; {COMMIT}", f"touch bad; {COMMIT} --no-verify")
    good, refused, skipped = (viva.finish(script, repo=app)["evidence"][0] for script in scripts)
    assert (good["commits_total"], good["note"], refused["commits_total"]) == (1, None, 0)
    assert "hook was skipped" in skipped["note"] and not (app / "escaped").exists()


def test_an_included_file_that_the_base_does_not_ignore_stays_out(viva, tmp_path):
    app = project(tmp_path / "app", {".worktreeinclude": ".env\n*.local\n", ".gitignore": "*.local\n"})
    for name, text in {".gitignore": "*.local\n.env\n", ".env": "KEY=1", ":a.local": ""}.items():
        (app / name).write_text(text)
    run = viva.finish("test -e :a.local && test ! -e .env", repo=app)
    assert run["success"] and run["evidence"][0]["uncommitted"] == []


def test_a_setup_that_is_set_later_runs_in_a_worktree_that_exists(viva, tmp_path):
    app = make_repository(tmp_path / "app")
    run = viva.finish("test -e ready", repo=app)
    viva.call("repo.set", path=str(app), setup="touch ready")
    assert not run["success"] and viva.wait(viva.call("dispatch", task=run["task_id"], to="dev"))["success"]
