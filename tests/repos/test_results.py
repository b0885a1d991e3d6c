import shutil
from asyncio import run

import pytest

from vivad.git.diffs import diff
from vivad.git.forecast import Clash, forecast
from vivad.git.git import git
from vivad.git.ignored import build_output, free
from vivad.git.merges import combine
from vivad.git.own_objects import copy_to_repository, own_objects
from vivad.git.removal import keep_for_recovery, remove_worktree, size_of, state_of
from vivad.git.snapshots import snapshot
from vivad.model.errors import VivaError


def branch(repo, name, file, text, start="main"):
    repo.sh(f"git switch -qc {name} {start}")
    commit = repo.commit(file, text)
    repo.sh("git switch -q main")
    return commit


def test_a_snapshot_has_every_change_and_touches_nothing(repo):
    repo.sh("mkdir folder; touch folder/f file gone")
    base = repo.commit(".gitignore", "*.log\n")
    place = repo.task("t")
    assert run(snapshot(*place)) == base
    repo.sh(
        """echo staged >a.txt; git add a.txt; echo final >a.txt; rm -r gone file folder; mkdir file; ln -s file folder
        touch file/f x.log ':新 *'; chmod +x file/f""",
        place[1],
    )
    state = "git status --porcelain; git rev-parse HEAD; git ls-files -s"
    before = repo.sh(state, place[1])
    commit = run(snapshot(*place))
    assert repo.sh(state, place[1]) == before
    listing = repo.sh(f"git ls-tree -rz --name-only {commit}").split("\0")
    assert listing == [".gitignore", ":新 *", "a.txt", "file/f", "folder", ""]
    assert repo.sh(f"git show {commit}:a.txt") == "final" and repo.tip(f"{commit}^") == base
    whole, cut = run(diff(*place, base, 9999)), run(diff(*place, base, 20))
    assert "+final" in whole.patch and not whole.truncated and cut.truncated and cut.stat == whole.stat


def test_a_commit_stays_in_vivas_own_store_until_it_is_copied(repo):
    place = repo.task("t")
    (place[1] / "new.txt").write_text("new")
    before = repo.sh("git count-objects -v")
    with own_objects(repo.path):
        commit = run(snapshot(*place))
        with pytest.raises(VivaError, match="update-ref"):
            run(git(repo.path, "update-ref", "refs/heads/early", commit))
    assert repo.sh("git count-objects -v") == before
    run(copy_to_repository(repo.path, commit))
    assert repo.sh(f"git branch kept {commit}; git fsck --no-dangling; git show kept:new.txt") == "new"


def test_results_combine_or_the_conflict_is_named(repo):
    a, b, c = (branch(repo, name, file, name) for name, file in (("a", "a.txt"), ("b", "b.txt"), ("c", "a.txt")))
    assert run(combine(repo.path, {"base": repo.tip(), "a": a})) == a
    both = run(combine(repo.path, {"a": a, "b": b, "again": a}))
    assert repo.sh(f"git show {both}:a.txt {both}:b.txt") == "ab"
    with pytest.raises(VivaError, match=r"result of c conflicts with that of a, b in a\.txt"):
        run(combine(repo.path, {"a": a, "b": b, "c": c}))


@pytest.mark.parametrize(
    "merge",
    ["merge -q --no-edit viva/t/work", "merge --squash viva/t/work; git commit -qm s", "cherry-pick ..viva/t/work"],
)
def test_merged_work_is_recognised_even_after_later_edits(repo, merge):
    place, base = repo.task("t"), repo.tip()

    def state():
        return run(state_of(*place, "main", base))

    assert state() == "unchanged"
    repo.commit("a.txt", "first try\n", place[1])
    repo.commit("a.txt", "second try\n", place[1])
    repo.commit("other.txt", "meanwhile")
    assert state() == "unmerged"
    repo.sh(f"git {merge}")
    assert state() == "merged"
    repo.commit("a.txt", "edited since\n")
    assert state() == "merged"
    (place[1] / "more.txt").touch()
    assert state() == "uncommitted"
    repo.commit("more.txt", "more", place[1])
    assert state() == "unmerged"
    shutil.rmtree(place[1])
    assert state() == "unmerged"


def test_uncommitted_files_are_merged_only_if_all_of_them_are(repo):
    place, base = repo.task("t"), repo.tip()

    def state(script=":"):
        repo.sh(script, place[1])
        return run(state_of(*place, "main", base))

    repo.commit("b.txt", "committed", place[1])
    assert state("echo loose >loose; rm a.txt") == "uncommitted"
    repo.sh(f"git merge -q --squash {run(snapshot(*place))}; git commit -qm squash")
    assert state() == "merged"
    assert state("echo staged >b.txt; git add b.txt; printf committed >b.txt") == "uncommitted"
    assert state("git reset -q; echo more >>loose") == "uncommitted"
    assert state("echo loose >loose; touch new") == "uncommitted"


def test_discarded_work_can_be_recovered(repo):
    place = repo.task("t")
    repo.commit("b.txt", "committed ", place[1])
    repo.sh("echo uncommitted >c.txt; mkdir sealed; touch sealed/f; chmod 500 sealed", place[1])
    ref = run(keep_for_recovery(*place))
    repo.sh("git switch -q --ignore-other-worktrees viva/t/work")
    with pytest.raises(VivaError, match="checked out somewhere"):
        run(remove_worktree(*place))
    repo.sh("git switch -q main")
    run(remove_worktree(*place))
    run(remove_worktree(*place))
    assert not any(place[1].parent.iterdir())
    assert repo.sh("git gc -q --prune=now; git branch --list 'viva/*'; git worktree list | wc -l") == "1"
    assert repo.sh(f"git show {ref}:b.txt {ref}:c.txt") == "committed uncommitted"


def test_only_ignored_build_output_is_freed(repo):
    repo.commit(".gitignore", "node_modules/\n*.o\n.env\nnotes/\n*.db\n")
    place = repo.task("t")
    repo.sh(
        """mkdir -p web/node_modules/x notes build dist; head -c 300000 /dev/urandom >web/node_modules/x/big
        touch main.o .env notes/ideas build/new.c dist/local.db""",
        place[1],
    )
    before, paths = run(size_of(place[1])), run(build_output(*place))
    assert paths == [place[1] / "main.o", place[1] / "web/node_modules"]
    run(free(paths))
    assert before - run(size_of(place[1])) >= 300000


def test_the_forecast_names_clashes_and_its_order_really_merges(repo):
    repo.commit("shared.txt", "".join(f"{n}\n" for n in range(20)))
    lines = (repo.path / "shared.txt").read_text()
    branches = {
        "stale": branch(repo, "stale", "a.txt", "stale\n"),
        "both": branch(repo, "both", "shared.txt", f"both\n{lines}both\n"),
        "top": branch(repo, "top", "shared.txt", f"top\n{lines}"),
        "end": branch(repo, "end", "shared.txt", f"{lines}end\n"),
        "stacked": branch(repo, "stacked", "new.txt", "new\n", "top"),
    }
    result = run(forecast(repo.path, repo.commit("a.txt", "moved on\n"), branches))
    assert result.clashes == [
        Clash("stale", None, ["a.txt"]),
        *(Clash("both", other, ["shared.txt"]) for other in ("top", "end", "stacked")),
    ]
    assert (result.order, result.held, result.complete) == (["top", "end", "stacked"], ["stale", "both"], True)
    repo.sh("; ".join(f"git merge -q --no-edit {name}" for name in result.order))


def test_the_forecast_sees_clashes_between_branches_that_name_no_common_file(repo):
    repo.sh("mkdir old; seq 50 >old/f; seq 100 150 >was; git add .; git commit -qm more")
    branches = {"before": branch(repo, "before", "was", (repo.path / "was").read_text() + "before\n")}
    repo.sh("git mv was is; git commit -qm rename; git switch -qc move; git mv old new; git commit -qm move")
    branches |= {
        "move": repo.tip("move"),
        "add": branch(repo, "add", "old/g", "g\n"),
        "after": branch(repo, "after", "is", (repo.path / "is").read_text() + "after\n"),
        "apart": branch(repo, "apart", "apart", "apart\n"),
    }
    result = run(forecast(repo.path, repo.tip(), branches))
    assert result.clashes == [Clash("before", "after", ["is"]), Clash("move", "add", ["new/g"])]
    assert (result.order, result.held) == (["apart", "before", "move"], ["add", "after"])


def test_a_discard_that_was_cut_short_keeps_its_first_ref(repo):
    place = repo.task("t")
    repo.commit("b.txt", "committed", place[1])
    (place[1] / "c.txt").touch()
    ref = run(keep_for_recovery(*place))
    shutil.rmtree(place[1])
    assert run(keep_for_recovery(*place)) == ref and "c.txt" in repo.sh(f"git ls-tree {ref}")


@pytest.mark.parametrize("mark", ["--assume-unchanged", "--skip-worktree"])
def test_a_change_that_git_was_told_to_overlook_is_not_lost(repo, mark):
    place = repo.task("t")
    repo.sh(f"git update-index {mark} a.txt; echo precious >a.txt", place[1])
    assert run(state_of(*place, "main", repo.tip())) == "uncommitted"
    assert repo.sh(f"git show {run(keep_for_recovery(*place))}:a.txt") == "precious"
