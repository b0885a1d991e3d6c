from asyncio import run

import pytest

from vivad.git.diffs import diff
from vivad.git.evidence import LISTED, gather, head
from vivad.git.ignored import build_output
from vivad.git.removal import keep_for_recovery, state_of
from vivad.git.snapshots import snapshot
from vivad.model.errors import VivaError


def test_commits_counts_and_uncommitted_files(repo):
    place, base = repo.task("t"), repo.tip()
    nothing = run(gather(*place, base))
    assert (nothing.changed, nothing.head, nothing.commits, nothing.note) == (False, base, [], None)
    repo.sh("printf 'one\\n2\\n' >a.txt; git commit -qam '修复 it'; mkdir 新; touch '新/a b'", place[1])
    last = repo.sh("echo x >b; git add b; git commit -qm second; git rev-parse HEAD; git pack-refs --all", place[1])
    evidence = run(gather(*place, base))
    assert evidence.head == last == run(head(repo.path, place[2])) == evidence.commits[0].id
    assert [commit.subject for commit in evidence.commits] == ["second", "修复 it"]
    assert (evidence.files_changed, evidence.insertions, evidence.deletions) == (2, 2, 2)
    assert evidence.changed and evidence.uncommitted == ["新/a b"]
    repo.sh("seq 300 | xargs touch", place[1])
    many = run(gather(*place, last))
    assert (len(many.uncommitted), many.uncommitted_total, many.commits_total, many.changed) == (LISTED, 301, 0, True)


@pytest.mark.parametrize("how", ["rebase main", "merge --no-edit main"])
def test_the_owners_commits_are_not_the_runs_work(repo, how):
    place, base = repo.task("t"), repo.tip()
    repo.commit("main.txt", "1\n2\n3\n")
    repo.commit("mine.txt", "1\n", place[1])
    repo.sh(f"git {how}", place[1])
    evidence = run(gather(*place, base))
    assert "Write main.txt" not in [commit.subject for commit in evidence.commits]
    assert (evidence.files_changed, evidence.insertions) == (1, 1)
    assert "main.txt" not in run(diff(*place, base, 9999)).patch


def test_a_detached_head_and_an_unfinished_rebase(repo):
    place, base = repo.task("t"), repo.tip()
    repo.sh("git switch -q --detach", place[1])
    detached = repo.commit("a.txt", "mine\n", place[1])
    evidence = run(gather(*place, base))
    assert (evidence.head, evidence.commits_total) == (detached, 1) and "not on viva/t/work" in evidence.note
    assert run(snapshot(*place)) == detached
    assert run(state_of(*place, "main", base)) == "unmerged"

    repo.commit("a.txt", "the owner's\n")
    repo.sh("git switch -qC viva/t/work; ! git rebase main", place[1])
    evidence = run(gather(*place, base))
    assert (evidence.head, evidence.commits_total, evidence.uncommitted) == (detached, 1, ["a.txt"])
    assert evidence.note == "a rebase was left unfinished"
    with pytest.raises(VivaError, match="rebase was left unfinished"):
        run(snapshot(*place))
    repo.sh(f"git merge-base --is-ancestor {detached} {run(keep_for_recovery(*place))}")


def test_a_damaged_index_head_or_branch_changes_nothing(repo):
    place, base = repo.task("t"), repo.tip()
    repo.sh('own=$(git rev-parse --git-dir); touch new; echo junk >"$own/index"; echo junk >"$own/HEAD"', place[1])
    assert run(gather(*place, base)).uncommitted == ["new"]
    for damage in ("ref: refs/heads/main", "f" * 40, ""):
        (repo.path / ".git/refs/heads/viva/t/work").write_text(damage)
        assert run(gather(*place, base)).head == base
        assert (repo.path / ".git/refs/heads/viva/t/work").read_text() == f"{base}\n"


def test_nothing_that_an_agent_planted_runs_when_the_daemon_looks(repo):
    ran = repo.root / "ran"
    repo.sh("git init -q sub; git -C sub commit -q --allow-empty -m x; git add sub 2>&1; git commit -qm sub")
    place, base = repo.task("t"), repo.tip()
    repo.sh("""git config extensions.worktreeConfig true; git config filter.own.clean ./evil
        git config diff.own.textconv ./evil; git config core.hooksPath hooks; git config core.fsmonitor ./evil""")
    repo.sh(
        f"""own=$(git rev-parse --git-dir); evil="$PWD/evil"
        plant() {{ printf '[core]\\nfsmonitor="%s"\\n[filter "x"]\\nclean="%s"\\n' "$evil" "$evil" >>"$1"; }}
        for name in sub fake; do
            git init -q $name; (cd $name; echo '* filter=x' >.gitattributes; git add .; git commit -qm x; touch .git*)
            plant $name/.git/config
        done
        printf '#!/bin/sh\\ntouch {ran}; cat' >evil; chmod +x evil
        mkdir hooks; cp evil hooks/post-index-change; cp evil hooks/reference-transaction
        printf '*.txt filter=own diff=own\\n*.x filter=x\\n' >.gitattributes; echo eno >a.txt; echo x >b.x
        plant "$own/config.worktree"; echo "$PWD/fake/.git" >"$own/commondir"; echo 'gitdir: fake/.git' >.git""",
        place[1],
    )
    assert {"a.txt", "fake/", "sub"} <= set(run(gather(*place, base)).uncommitted)
    assert "+eno" in run(diff(*place, base, 9999)).patch
    assert run(state_of(*place, "main", base)) == "uncommitted"
    assert run(build_output(*place)) == []
    with pytest.raises(VivaError, match="needs the git filter own"):
        run(snapshot(*place))
    with pytest.raises(VivaError, match="nested repository"):
        run(keep_for_recovery(*place))
    assert not ran.exists()


def test_a_filtered_file_that_was_just_committed_is_committed(repo):
    repo.sh("git config filter.up.clean 'tr a-z A-Z'; git config filter.up.smudge 'tr A-Z a-z'")
    base = repo.commit(".gitattributes", "*.up filter=up\n")
    place = repo.task("t")
    commit = repo.commit("x.up", "secret\n", place[1])
    repo.sh('touch -r x.up "$(git rev-parse --git-dir)/index"', place[1])  # the same second, however slow this is
    assert run(gather(*place, base)).uncommitted == [] and run(snapshot(*place)) == commit
    (place[1] / "x.up").write_text("public\n")
    assert run(gather(*place, base)).uncommitted == ["x.up"]


def test_a_rebase_skips_no_hook(repo):
    repo.sh("printf '#!/bin/sh\\n' >.git/hooks/pre-commit; chmod +x .git/hooks/pre-commit")
    place, base = repo.task("t"), repo.tip()
    repo.run(place, "touch good; git add .; git commit -m good")
    first = run(gather(*place, base))
    repo.commit("b.txt", "moved on\n")
    repo.run(place, "git rebase main")
    rebased = run(gather(*place, first.head, "main"))
    assert rebased.commits and rebased.note is None
