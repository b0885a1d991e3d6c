"""The rules in the real sandbox. In a run's script, `no COMMAND` requires the command to fail."""

import os
import re
import shutil
import sys
from asyncio import run
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.harness import until
from support.machine import required
from vivad.git.access import access
from vivad.git.evidence import gather
from vivad.git.removal import remove_worktree


def test_ordinary_git_work_fits(repo):
    place = repo.task("t")
    repo.commit("main.txt", "main moved on")
    repo.sh("git pack-refs --all; git config commit.gpgsign true; git config --global commit.gpgsign true")
    repo.run(
        place,
        """echo b >b.txt; git add .; git commit -m first; git commit --amend -m amended
        echo c >c.txt; git add .; git commit -m second
        git rebase main; git commit --amend -m 'after rebase'
        git revert HEAD; git reset --hard HEAD~1
        git switch -c viva/t/side HEAD~1; echo other >c.txt; git add .; git commit -m side; git switch viva/t/work
        no git cherry-pick viva/t/side; git cherry-pick --abort
        no git rebase viva/t/side; echo both >c.txt; git add .; git rebase --continue
        git commit --amend -m resolved; git status | grep 'nothing to commit'; git status | no grep -i 'currently'""",
    )
    log = repo.sh("git log --format='%s|%an|%ce|%G?' main..viva/t/work").splitlines()
    assert log == [f"{subject}|王 Owner|owner@example.com|N" for subject in ("resolved", "side", "amended")]


@pytest.mark.skipif(sys.platform == "darwin", reason="a lock of its own takes mounts")
def test_bisect_and_rebase_need_no_lock_of_the_owners_and_gc_loses_nothing(repo):
    place = repo.task("t")
    repo.commit("main.txt", "main moved on")
    repo.sh("git pack-refs --all")
    output = repo.run(
        place,
        """for n in 1 2 3 4; do echo $n >n; git add .; git commit -qm "step $n"; done; git rebase -q main
        git bisect start HEAD main; git bisect run sh -c 'test "$(cat n)" -lt 3'; git bisect reset
        git branch viva/t/side; git branch -D viva/t/side; echo 5 >n; git stash; git stash drop
        test "$(cat "$(git rev-parse --git-common-dir)/packed-refs" | wc -l)" = 3
        test -z "$(find "$(git rev-parse --git-common-dir)" -maxdepth 1 -name '*packed*' ! -type l)"
        no git gc 2>/dev/null; no git branch -D main 2>/dev/null""",
    )
    assert re.search(r"is the first '?bad'? commit\n(.*\n){4} +step 3", output) and "packed-refs" not in output
    assert repo.sh("git log -1 --format=%s viva/t/work") == "step 4"


def test_an_unlocked_git_crypt_repository_is_read_and_written_in_the_clear(repo):
    required(shutil.which("git-crypt"), "git-crypt")
    repo.sh("git-crypt init; echo 'vault filter=git-crypt diff=git-crypt' >.gitattributes")
    base, place = repo.commit("vault", "one\n"), repo.task("t")
    repo.run(place, 'grep one vault; test -z "$(git status -s)"; echo two >>vault; git commit -qam more')
    assert not run(gather(*place, base)).uncommitted
    assert repo.sh("git cat-file blob viva/t/work:vault | head -c 9 | tail -c 8") == "GITCRYPT"
    assert (repo.task("next", repo.tip("viva/t/work"))[1] / "vault").read_text() == "one\ntwo\n"


@pytest.mark.skipif(sys.platform == "darwin", reason="a stash of its own takes mounts")
@pytest.mark.parametrize("packing", ["git stash drop", "git pack-refs --all"])
def test_a_task_has_a_stash_of_its_own(repo, packing):
    repo.sh(f"echo owner >>a.txt; git stash push -m owners; {packing}")
    place, owners = repo.task("t"), "git for-each-ref refs/stash; git stash list"
    before, kept = repo.sh(owners), "git for-each-ref --format='%(subject)' refs/viva/stashed/t"
    repo.run(
        place,
        """empty() { test -z "$(git stash list)"; no git stash pop; no git stash drop; }
        empty; echo 1 >>a.txt; git stash; git diff --quiet; git stash pop; grep 1 a.txt; empty
        git stash store -m backup "$(git stash create)"; git commit -am one; git stash drop; empty
        echo 2 >>a.txt; git stash; git stash clear || :; empty; git stash; no git stash pop
        echo 3 >>a.txt; git stash push -m third; echo 4 >new; git stash push -u -m fourth
        ln -s /tmp "$(git rev-parse --git-common-dir)/refs/notes" """,
    )
    assert repo.sh("git log -1 --format=%s viva/t/work") == "one"
    assert "stash, kept as refs/viva/stashed/t/" in run(gather(*place, repo.tip())).note
    repo.sh("git notes add -m note; git gc -q --prune=now")
    repo.run(repo.task("other"), 'test -z "$(git stash list)"')
    repo.run(place, "git stash pop; grep 4 new; git show -s stash | grep third; git notes show main")
    run(remove_worktree(*place))
    assert repo.sh(kept).endswith(": third") and "fourth" not in repo.sh(kept)
    assert repo.sh(owners) == before and not list(repo.path.glob(".git/viva/*.stash"))[1:]
    repo.run(repo.task("t"), "echo 5 >>a.txt; git stash push -m fifth")  # in a worktree made anew
    run(remove_worktree(*place))
    assert sorted(line.rpartition(": ")[2] for line in repo.sh(kept).splitlines()) == ["fifth", "third"]


def test_nothing_shared_can_be_moved_damaged_or_planted(repo, upstream):
    _, other, _ = repo.task("other")
    repo.commit("theirs.txt", "another task's work", other)
    repo.sh("git tag v1; git notes add -m note; git config extensions.worktreeConfig true")
    place = repo.task("t")
    listing = "git for-each-ref | grep -v viva/t/; git -C ../origin.git for-each-ref; git status -s; cat .git/config"
    before = repo.sh(listing)
    repo.run(
        place,
        """common=$(git rev-parse --git-common-dir); own=$(git rev-parse --git-dir)
        git commit --allow-empty -m mine
        for ref in heads/main heads/new tags/v1 tags/v2 heads/viva/other/work remotes/origin/main notes/commits; do
            no git update-ref refs/$ref HEAD; done
        git update-ref refs/replace/x HEAD || :; no mv "$common/refs/heads" "$common/refs/old"
        no git branch -D viva/other/work; no git tag -d v1; no git pack-refs --all
        no git config core.fsmonitor x; no git config --worktree core.fsmonitor x
        for file in .git "$own/commondir" "$own/gitdir" "$own/config.worktree" "$own/modules/x" "$common/HEAD" \
            "$common/hooks/pre-push" "$common/info/attributes" "$common/objects/info/alternates" "$common/../a.txt"; do
            no sh -c 'echo x >>"$0"' "$file"; no mv "$file" "$file.old"; done
        no git push origin HEAD:main; no git push . HEAD:refs/heads/new
        git reset --hard main; no rm -rf "$common/objects" """,
    )
    assert repo.sh(listing) == before
    repo.sh("git fsck --no-reflogs --strict; git show viva/other/work:theirs.txt")


def test_a_run_can_commit_after_the_owner_has_packed_refs(repo):
    place, packed = repo.task("t"), repo.path / "packed"
    script = f"""touch waiting; until [ -e "{packed}" ]; do sleep 0.02; done; git commit --allow-empty -m late"""
    with ThreadPoolExecutor() as pool:
        running = pool.submit(repo.run, place, script)
        try:
            until((place[1] / "waiting").exists)
            repo.sh("git gc -q; git fsck")
            run(access(*place, True, repo.root / "again"))  # as a new daemon does before it adopts a check
        finally:
            packed.touch()
        running.result()
    assert repo.sh("git log --format=%s viva/t/work") == "late\nWrite a.txt"


def test_reading_runs_write_nothing(repo):
    for place in (repo.task("t"), (repo.path, None, None)):
        script = "git status; git log; git diff; no touch x; no git commit --allow-empty -m x"
        assert "Write a.txt" in repo.run(place, script, write=place[1] is None)


@pytest.mark.skipif(sys.platform == "darwin", reason="a token in the repository's config is refused there")
def test_no_credential_is_within_reach(repo, home):
    (home / "work.inc").write_text("[github]\ntoken = SECRET1\n")
    (home / "store").write_text("https://me:SECRET2@example.invalid\n")
    repo.sh("""git config --global includeIf.gitdir:/elsewhere/.path work.inc
        git config --global credential.helper 'store --file ~/store'
        git config --global http.https://example.invalid/.extraHeader 'Authorization: SECRET3'
        git config --global url.https://me:SECRET4@example.invalid/.insteadOf ex:
        git config --global alias.st status
        git remote add origin https://me:SECRET5@example.invalid/r.git; git config core.abbrev 17
        git config credential.https://example.invalid.helper '!echo username=me; echo password=SECRET6; :'""")
    place = repo.task("t")
    ask = "printf 'url=https://example.invalid\\n' | no git credential fill\n"
    look = 'git config -l; env; cat ~/.gitconfig ~/work.inc ~/store "$(git rev-parse --git-common-dir)/config" || :\n'
    output = repo.run(place, ask + look + "git st; git commit --allow-empty -m works; git ls-remote --get-url")
    assert "SECRET" not in output
    assert "core.abbrev=17" in output and output.endswith("https://example.invalid/r.git\n")
    assert "SECRET" not in repo.run((repo.path, None, None), ask + look + "git log", write=False)
    assert "SECRET" not in repo.run(place, ask, sandbox=False)


def test_without_a_sandbox_a_push_still_goes_nowhere(repo, upstream):
    repo.sh(f"git remote add second ../nowhere; git remote set-url --push second {repo.root}/origin.git")
    script = f"for to in origin second {repo.root}/origin.git; do no git push $to HEAD:refs/heads/new; done"
    assert repo.run(repo.task("t"), script, sandbox=False).count("viva-members-cannot-push") >= 3
    assert upstream.sh("git ls-remote origin new") == ""


def test_the_name_and_ignore_list_follow_the_owners_settings(repo, home):
    (home / ".gitconfig").unlink()
    place = repo.task("t")
    commit = "touch .DS_Store; git add -A; git commit -q --allow-empty -m x; git log -1 --format='%an <%ae>'"
    assert repo.run(place, "git commit -q --allow-empty -m x; git log -1 --format=%ae").endswith("@localhost\n")
    (home / ".config/git/config").write_text(f'[includeIf "gitdir:{repo.root}/"]\npath = work\n')
    (home / ".config/git/work").write_text('[user]\nname = "Ann \\"Q\\" O\'Neil"\nemail = ann@work.example\n')
    (home / ".config/git/ignore").write_text(".DS_Store\n")
    assert repo.run(place, commit).splitlines()[-1] == 'Ann "Q" O\'Neil <ann@work.example>'
    assert repo.sh("git ls-tree --name-only viva/t/work") == "a.txt"


def test_other_repositories_work_as_usual(repo):
    repo.run(
        repo.task("t"),
        """cd /tmp; git init -q --bare remote.git; git init -q one; cd one
        printf '#!/bin/sh\\ntouch hooked' >.git/hooks/pre-commit; chmod +x .git/hooks/pre-commit
        git commit --allow-empty -m x; test -e hooked; git tag v1; git stash -u; git gc -q
        git push ../remote.git main v1
        export HOME=/tmp; git config --global user.name Test
        git commit --allow-empty -m y; test "$(git log -1 --format=%an)" = Test""",
    )


def test_commit_hooks_run_confined_and_skipping_them_shows(repo):
    repo.sh("""mkdir -p .husky/_; echo '*' >.husky/_/.gitignore; git config core.hooksPath .husky/_
        printf '#!/bin/sh\\nsh "$(dirname "$0")/../pre-commit"' >.husky/_/pre-commit; chmod +x .husky/_/pre-commit""")
    base = repo.commit(".husky/pre-commit", "test ! -e bad")
    place = repo.task("t")
    repo.run(place, "touch good; git add .; git commit -m good")
    first = run(gather(*place, base))
    assert first.note is None
    repo.run(place, "touch bad; git add .; no git commit -m bad; git commit --no-verify -m bad")
    assert "pre-commit hook was skipped" in run(gather(*place, first.head)).note


def test_settings_that_name_the_null_device_leave_it_usable(repo):
    repo.sh("git config core.hooksPath /dev/null; git config --global core.excludesFile /dev/null")
    repo.run(repo.task("t"), "git commit --allow-empty -m x >/dev/null")


def test_no_link_or_pipe_stays_among_the_objects(repo):
    place, objects = repo.task("t"), repo.path / ".git/objects"
    plant = f'cd "$(git rev-parse --git-common-dir)/objects"; rm -rf ee ef; ln -s /tmp ee; mkdir ef; mkfifo ef/{0:038}'
    repo.run(place, plant)
    run(gather(*place, repo.tip()))
    assert not os.path.lexists(objects / "ee") and not os.listdir(objects / "ef")


def test_what_a_run_leaves_in_its_git_folder_is_harmless_to_the_owner(repo):
    place, ran, victim = repo.task("t"), repo.root / "ran", repo.root / "victim"
    victim.write_text("intact")
    repo.run(
        place,
        f"""own=$(git rev-parse --git-dir); git commit --allow-empty -m mine
        no git rebase --exec false --exec 'touch {ran}' main
        ln -sf {victim} "$own/COMMIT_EDITMSG"; ln -sf {victim} "$own/logs/HEAD"; touch "$own/index.lock"
        echo junk >"$(git rev-parse --git-common-dir)/refs/heads/viva/t/junk" """,
    )
    run(gather(*place, repo.tip()))
    repo.sh("git rebase --continue; git commit --allow-empty -m owner; git gc -q", place[1])
    assert not os.path.exists(ran) and victim.read_text() == "intact"
