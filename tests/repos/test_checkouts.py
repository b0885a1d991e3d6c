import asyncio
import shutil
import subprocess
import sys
import time
from asyncio import run

import pytest

from support.machine import required
from vivad.git.checkouts import add_worktree
from vivad.git.evidence import gather
from vivad.git.snapshots import snapshot
from vivad.model.errors import VivaError


def test_twenty_at_once_are_ordinary_worktrees(repo):
    tip, paths = repo.tip(), [repo.root / "trees" / str(n) for n in range(20)]

    async def add_all():
        await asyncio.gather(*(add_worktree(repo.path, p, f"viva/{p.name}/work", tip) for p in [*paths, paths[0]]))

    run(add_all())
    assert repo.sh("git worktree prune -v; git fsck; git status --porcelain; git worktree list | wc -l") == "21"
    assert all(repo.sh("git status -sb", path) == f"## viva/{path.name}/work" for path in paths)
    repo.sh("git worktree remove ../trees/3; git branch -d viva/3/work")


def test_repeating_keeps_work_and_restores_a_deleted_folder(repo):
    _, worktree, _ = repo.task("t")
    repo.commit("b.txt", "committed", worktree)
    (worktree / "c.txt").write_text("not committed")
    repo.task("t")
    assert (worktree / "c.txt").exists()
    shutil.rmtree(worktree)
    repo.task("t")
    assert (worktree / "b.txt").read_text() == "committed"
    repo.sh("rm -r .git/worktrees")
    with pytest.raises(VivaError, match="holds files"):
        repo.task("t")
    assert (worktree / "b.txt").exists()


def test_a_checkout_that_outlives_a_killed_daemon_is_waited_for_and_made_again(repo):
    repo.sh("echo 'a.txt filter=slow' >.gitattributes")
    repo.commit("z.txt", "last")
    started, go = repo.root / "started", repo.root / "go"
    repo.sh(f"git config filter.slow.smudge 'touch {started}; until [ -e {go} ]; do sleep 0.02; done; cat'")
    place = repo.path, repo.root / "tree", "viva/t/work"
    script = """import asyncio, sys, pathlib, vivad.git.checkouts as c
asyncio.run(c.add_worktree(*map(pathlib.Path, sys.argv[1:3]), *sys.argv[3:]))"""
    daemon = subprocess.Popen([sys.executable, "-c", script, *place, repo.tip()])
    try:
        while not started.exists():
            assert daemon.poll() is None
            time.sleep(0.01)
        daemon.kill()
        daemon.wait()

        async def again():
            adding = asyncio.create_task(add_worktree(*place, repo.tip()))
            assert not (await asyncio.wait([adding], timeout=0.2))[0]
            go.touch()
            await adding

        run(again())
    finally:
        go.touch()
    assert repo.sh("git status --porcelain; cat z.txt", place[1]) == "last"


def test_a_branch_in_the_way_is_named(repo):
    repo.sh("git branch viva")
    with pytest.raises(VivaError, match="cannot make the branch") as caught:
        repo.task("t")
    assert "git branch -m viva" in caught.value.hint


def test_no_hook_runs_and_no_filter_runs_on_an_agents_commit(repo):
    ran = repo.root / "ran"
    repo.sh("echo '*.txt filter=own' >.gitattributes")
    repo.commit("filter.sh", "tr a-z A-Z")
    _, first, _ = repo.task("first")
    planted = repo.commit("filter.sh", f"touch {ran}; cat", first)
    repo.sh(f"""git config filter.own.smudge 'sh filter.sh'; git config filter.own.required true
        for hook in post-checkout reference-transaction post-index-change; do
            printf '#!/bin/sh\\ntouch {ran}' >.git/hooks/$hook; chmod +x .git/hooks/$hook
        done; git config filter.own.smudge 'tr a-z A-Z'""")
    assert (repo.task("owners")[1] / "a.txt").read_text().startswith("ONE")
    repo.sh("git config filter.own.smudge 'sh filter.sh'")
    assert (repo.task("agents", planted)[1] / "a.txt").read_text().startswith("one")
    assert not ran.exists()


def test_included_files_are_copied_but_never_through_a_link(repo):
    (repo.path / ".worktreeinclude").write_bytes(b"\xef\xbb\xbf.env\r\n\r\n# keys\r\nconf/*.key\r\nuntracked\r\n")
    repo.commit(".gitignore", ".env\n*.key\n*.log\n")
    repo.sh("mkdir conf ../outside; echo 1 >.env; chmod 600 .env; touch conf/密.key x.log untracked")
    _, worktree, _ = repo.task("t")
    assert repo.sh("git -c core.quotePath=false ls-files --others", worktree) == ".env\nconf/密.key"
    assert (worktree / ".env").stat().st_mode & 0o777 == 0o600
    repo.sh(f"rm -r conf; ln -s {repo.root}/outside conf", worktree)
    repo.task("after", repo.commit("b.txt", "b", worktree))
    assert not any((repo.root / "outside").iterdir())


def test_submodules_come_from_the_owners_copy_even_offline(repo):
    repo.sh("""add() { git -c protocol.file.allow=always submodule -q add "$@"; git commit -qm add; }
        for name in inner outer; do
            git init -q ../$name; (cd ../$name; echo $name >f; git add f; git commit -qm f)
        done
        (cd ../outer; add ../inner inner); add ../outer 'lib/子 模块'
        git -c protocol.file.allow=always submodule -q update --init --recursive; rm -rf ../inner ../outer""")
    config = (repo.path / ".git/config").read_text()
    place = repo.task("t")
    assert (place[1] / "lib/子 模块/inner/f").read_text() == "inner\n"
    assert (repo.path / ".git/config").read_text() == config
    repo.run(place, "git status; cd lib/*; no git config core.fsmonitor x; echo more >>inner/f")
    assert run(gather(*place, repo.tip())).uncommitted == ["lib/子 模块/inner/f"]

    repo.sh("git submodule -q deinit -f --all; rm -rf .git/modules")
    with pytest.raises(VivaError, match="submodule lib/子 模块 cannot be checked out"):
        repo.task("u")
    assert not (place[1].parent / "u").exists()
    repo.sh("git config 'submodule.lib/子 模块.update' none")
    assert (repo.task("u")[1] / "a.txt").exists()


def test_a_submodule_that_the_owner_lacks_is_fetched_unless_an_agent_named_it(repo, upstream):
    repo.sh("""git config --global protocol.file.allow always; git submodule -q add "$PWD/../other" sub
        git commit -qm sub; git submodule -q deinit -f --all; rm -rf .git/modules""")
    _, worktree, _ = repo.task("t")
    assert (worktree / "sub/a.txt").exists()
    repo.sh("git config -f .gitmodules submodule.sub.url ../private; git commit -qam elsewhere", worktree)
    with pytest.raises(VivaError, match="a member changed"):
        repo.task("after", repo.tip("viva/t/work"))


def test_large_files_are_real_and_can_be_committed(repo, home):
    required(shutil.which("git-lfs"), "git-lfs")
    plain = (home / ".gitconfig").read_text()
    repo.sh("git lfs install; git lfs track '*.bin'")
    repo.commit("big.bin", "large")
    place = repo.task("t")
    assert (place[1] / "big.bin").read_text() == "large"
    repo.run(
        place,
        """rm big.bin; git checkout big.bin; grep large big.bin
        echo new >new.bin; git add .; git commit -m new; echo loose >loose.bin
        rm -rf "$(git rev-parse --git-common-dir)"/lfs/objects/* || :""",
    )
    assert run(gather(*place, repo.tip())).uncommitted == ["loose.bin"]
    assert "git-lfs" in repo.sh("git show viva/t/work:new.bin")
    repo.run(place, "git status; git diff", write=False)
    _, after, _ = repo.task("after", run(snapshot(*place)))
    assert repo.sh("cat big.bin new.bin loose.bin", after) == "largenew\nloose"
    (home / ".gitconfig").write_text(plain)
    with pytest.raises(VivaError, match="uses Git LFS"):
        repo.task("without")
