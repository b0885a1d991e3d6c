import asyncio
import time
from asyncio import run

import pytest

from vivad.git.bases import Base, choose_base
from vivad.git.config import read_config
from vivad.git.discovery import discover
from vivad.git.git import git
from vivad.model.errors import VivaError


def test_discovery_finds_the_main_checkout_from_anywhere_in_it(repo):
    _, worktree, _ = repo.task("t")
    repo.sh('mkdir -p deep/er; git worktree add -q ../linked; ln -s "$PWD/deep" ../link')
    repo.sh("git init -q nested; git -C nested commit -q --allow-empty -m x", worktree)
    for path in ("deep/er", "a.txt", ".git", "../linked", "../link", worktree, worktree / "nested"):
        assert run(discover(repo.path / path)) == repo.path, path
    assert run(discover(repo.root)) is None


def test_discovery_of_submodules_and_bare_repositories(repo, upstream):
    repo.sh('git -c protocol.file.allow=always submodule -q add "$PWD/../origin.git" sub')
    repo.sh("git -C sub worktree add -q ../../of-sub; git -C ../origin.git worktree add -q ../of-bare")
    assert run(discover(repo.path / "sub")) == run(discover(repo.root / "of-sub")) == repo.path / "sub"
    assert run(discover(repo.root / "of-bare")) == repo.root / "origin.git"
    repo.sh("git clone -q --bare . ../all/.bare; cd ../all; echo 'gitdir: .bare' >.git; git worktree add -q main")
    assert run(discover(repo.root / "all/main")) == run(discover(repo.root / "all")) == repo.root / "all"


def test_discovery_names_what_is_wrong(repo):
    repo.sh("git init -q ../empty")
    with pytest.raises(VivaError, match="has no commit"):
        run(discover(repo.root / "empty"))
    with pytest.raises(VivaError, match="No such file"):
        run(discover(repo.root / "missing"))


def test_a_checkout_on_an_unborn_branch_leaves_the_default_branch_to_start_from(repo):
    main = repo.tip()
    repo.sh("git switch -q --orphan pages")
    assert run(discover(repo.path)) == repo.path
    assert run(choose_base(repo.path, None)) == Base("main", main, None)


def test_the_base_is_fresh_unless_the_owner_is_ahead_or_offline(repo, upstream):
    new = upstream.commit("b.txt", "b")
    upstream.sh("git push -q")
    old = repo.tip()
    assert run(choose_base(repo.path, None)) == Base("origin/main", new, None)
    assert repo.tip() == old

    repo.sh("mv ../origin.git ../away.git")
    base = run(choose_base(repo.path, None))
    assert base.commit == new and "could not fetch origin" in base.note

    repo.sh("mv ../away.git ../origin.git; git merge -q origin/main")
    mine = repo.commit("c.txt", "c")
    assert run(choose_base(repo.path, None)) == Base(
        "main", mine, "started from your local main, which is 1 ahead of origin/main"
    )
    assert run(choose_base(repo.path, "origin/main")).commit == new


def test_a_default_branch_that_the_remote_renamed_is_followed(repo, upstream):
    new = upstream.commit("b.txt", "b")
    upstream.sh("git push -q; git -C ../origin.git branch -m main stable")
    note = "origin's default branch is now stable, not main; started from origin/stable"
    assert run(choose_base(repo.path, None)) == Base("origin/stable", new, note)


def test_requested_bases(repo, upstream):
    first = repo.tip()
    theirs = upstream.commit("b.txt", "b")
    upstream.sh("git push -q origin HEAD:功能/x")
    repo.sh("git tag -am v1 v1; git switch -qc feature")
    feature = repo.commit("c.txt", "c")
    wanted = {"v1": first, "HEAD": feature, "HEAD~1": first, "feature": feature, "功能/x": theirs, first[:8]: first}
    assert {name: run(choose_base(repo.path, name)).commit for name in wanted} == wanted
    base = run(choose_base(repo.path, None))
    assert base.commit == first and "--base feature" in base.note
    for name in ("nothing", "--all", "a b", "main:a.txt"):
        with pytest.raises(VivaError, match="no branch, tag or commit"):
            run(choose_base(repo.path, name))


def test_without_a_remote_the_local_default_branch_serves(repo):
    assert run(choose_base(repo.path, None)) == Base("main", repo.tip(), None)
    repo.sh("git branch -m 主干")
    assert run(choose_base(repo.path, None)).ref == "主干"
    repo.sh("git switch -q --detach")
    assert run(choose_base(repo.path, None)).commit == repo.tip("HEAD")


def test_a_burst_shares_one_fetch(repo, upstream):
    repo.sh("git config remote.origin.uploadpack 'echo >>../fetches; git-upload-pack'")

    async def burst():
        await read_config(repo.path)  # so that all ten ask before any fetch can end
        asked_at = time.time()
        await asyncio.gather(*(choose_base(repo.path, None) for _ in range(10)))
        await choose_base(repo.path, None, asked_at)
        assert (repo.root / "fetches").read_text() == "\n"
        await choose_base(repo.path, None, time.time())
        assert (repo.root / "fetches").read_text() == "\n\n"

    run(burst())


def test_git_is_bounded_and_deaf_to_the_daemons_own_repository(repo, monkeypatch):
    tip = repo.tip()
    monkeypatch.setenv("GIT_DIR", "/nowhere")
    assert run(git(repo.path, "rev-parse", "HEAD")).text == tip
    with pytest.raises(VivaError, match="took more than"):
        run(git(repo.path, "nap", config={"alias.nap": "!sleep 60"}, seconds=0.1))
    flood = run(git(repo.path, "flood", config={"alias.flood": "!yes"}, keep=10))
    assert flood.truncated and len(flood.stdout) == 10
    with pytest.raises(VivaError, match="no git repository"):
        run(git(repo.root / "moved", "status"))
