import os
import sys
from pathlib import Path

import pytest

from support.harness import git, make_repository

SCAFFOLD = "git init -q {0}; echo only >{0}/app.js; git -C {0} add .; git -C {0} commit -qm one"
POINTER = SCAFFOLD.format("web") + "; git add web 2>/dev/null; git commit -qm web"


def worktree_after(viva, repo, script):
    run = viva.finish(f"set -e; {script}", repo=repo)
    assert run["status"] == "completed", viva.output(run["id"])
    viva.call("task.close", id=run["task_id"])
    return run["task_id"], Path(run["work_location"]["path"])


def test_a_nested_repository_is_never_removed(which_git, viva, repo):
    (repo / ".git/info/exclude").write_text("build/\n")
    for script, folder in [
        (POINTER, "web"),
        (f"{POINTER}; rm -rf web/.git", "web"),
        (SCAFFOLD.format("web"), "web"),
        (SCAFFOLD.format("build/子/web"), "build/子/web"),
    ]:
        task, path = worktree_after(viva, repo, script)
        for discard in (False, True):
            (kept,) = viva.call("worktree.clean", ids=[task], discard=discard, artifacts=True)["kept"]
            assert (path / folder / "app.js").read_text() == "only\n"
        assert f"{folder} is a nested repository" in kept["reason"]
    (path / folder).rename(viva.root / "saved")
    assert viva.call("worktree.clean", ids=[task])["removed"]


def test_a_merged_pointer_keeps_its_worktree(viva, repo):
    task, path = worktree_after(viva, repo, POINTER)
    git(repo, "merge", "-q", f"viva/{task}/work")
    (kept,) = viva.call("worktree.clean")["kept"]
    assert "nested repository" in kept["reason"] and (path / "web/app.js").exists()


def test_a_clone_in_an_ignored_folder_and_a_very_deep_folder_are_removed(which_git, viva, repo):
    (repo / ".git/info/exclude").write_text("deps/\n")
    task, path = worktree_after(viva, repo, "mkdir -p " + "d/" * 1100)
    git(path, "clone", "-q", repo, "deps/library")
    (path / "deps/library/README.md").write_text("Mended here alone")
    assert "deps/library" in viva.call("worktree.clean", ids=[task])["kept"][0]["reason"]
    git(path / "deps/library", "checkout", "README.md")
    (path / "deps/library/built.o").touch()
    assert viva.call("worktree.clean", ids=[task])["removed"]
    assert not list(path.parent.iterdir())


def test_a_submodule_is_removed_unless_it_has_commits_of_its_own(which_git, viva, repo):
    library = make_repository(viva.root / "library")
    git(repo, "-c", "protocol.file.allow=always", "submodule", "add", "-q", library, "lib")
    git(repo, "commit", "-qm", "Add a library")
    plain, _ = worktree_after(viva, repo, "test -e lib/README.md")
    task, path = worktree_after(viva, repo, "true")
    git(path / "lib", "commit", "-q", "--allow-empty", "-m", "Only here")
    cleaned = viva.call("worktree.clean", discard=True)
    assert [each["task_id"] for each in cleaned["removed"]] == [plain]
    assert [each["task_id"] for each in cleaned["kept"] if "never pushed" in each["reason"]] == [task]


def test_a_commit_that_the_owner_left_on_a_detached_head_is_kept(viva, repo):
    task, path = worktree_after(viva, repo, "true")
    git(path, "checkout", "-q", "--detach")
    (path / "mine").write_text("only here")
    git(path, "add", "mine")
    git(path, "commit", "-qm", "Mine")
    commit = git(path, "rev-parse", "HEAD")
    git(path, "checkout", "-q", "-")
    assert viva.call("worktree.clean", ids=[task])["removed"]
    assert f"refs/viva/kept/{task}/" in git(repo, "for-each-ref", "--contains", commit)


def test_a_version_that_is_only_staged_survives_a_discard(viva, repo):
    task, _ = worktree_after(viva, repo, "echo staged >a; git add a; echo later >a")
    ref = viva.call("worktree.clean", ids=[task], discard=True)["removed"][0]["recovery"]
    assert git(repo, "show", f"{ref}:a", f"{ref}^2:a") == "later\nstaged"


@pytest.fixture
def unprivileged(stopped):
    """Root would read every folder."""
    if os.getuid() == 0 and sys.platform == "linux":
        stopped.daemon[:0] = ["setpriv", "--bounding-set=-dac_override,-dac_read_search", "--inh-caps=-all"]


def test_output_in_a_folder_that_cannot_be_read_is_kept(unprivileged, viva, repo):
    task, path = worktree_after(viva, repo, "mkdir out; echo result >out/data; chmod 000 out")
    for discard in (False, True):
        (kept,) = viva.call("worktree.clean", ids=[task], discard=discard)["kept"]
        assert "out cannot be read" in kept["reason"]
    (path / "out").chmod(0o700)
    assert (path / "out/data").read_text() == "result\n"
