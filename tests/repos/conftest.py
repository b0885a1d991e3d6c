import asyncio
import itertools
import os
import subprocess
from pathlib import Path

import pytest

from viva_supervisor import OUTPUT, Job, Rule, Supervisor
from vivad.git.access import access
from vivad.git.checkouts import add_worktree
from vivad.system.program_files import program_rules


class Repo:
    """A real repository, with the owner's shell and the daemon's view of it."""

    numbers = itertools.count()

    def __init__(self, path):
        self.path = path
        self.root = path.parent

    def sh(self, script, cwd=None):
        done = subprocess.run(["sh", "-ec", script], cwd=cwd or self.path, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout.strip()

    def commit(self, name, text, cwd=None):
        ((cwd or self.path) / name).write_text(text)
        return self.sh(f"git add -A; git commit -qm 'Write {name}'; git rev-parse HEAD", cwd)

    def tip(self, name="main"):
        return self.sh(f"git rev-parse {name}")

    def task(self, name, start=None):
        """The arguments that most functions take: repository, worktree and branch."""
        place = self.path, self.root / "工作 trees" / name, f"viva/{name}/work"
        asyncio.run(add_worktree(*place, start or self.tip()))
        return place

    def run(self, place, script, write=True, sandbox=True):
        """Run a script as an agent would, and return its output. It must succeed."""
        repository, worktree, branch = place
        folder, files = (self.root / f"{kind} {next(self.numbers)}" for kind in ("job", "files"))
        folder.mkdir()

        async def launch():
            given = await access(repository, worktree, branch, write, files)
            env = {"PATH": os.environ["PATH"], "HOME": os.environ["HOME"], "LC_ALL": "C", **given.env}
            home = self.root / "home"
            rules = [Rule(home, "read"), Rule(home / ".config/git", "hide"), Rule(files, "read"), *given.rules]
            rules[:0] = [Rule(repository, "read"), *program_rules(Path("/bin/sh"), env["PATH"])]
            argv = ["/bin/sh", "-ec", 'no() { if "$@"; then echo "allowed: $*"; exit 9; fi; }\n' + script]
            job = Job(folder, argv, env, worktree or repository, None, rules if sandbox else None, 1 << 20)
            return await Supervisor().launch(job).wait()

        ending = asyncio.run(launch())
        output = (folder / OUTPUT).read_text(errors="replace")
        assert ending.exit_code == 0, output
        return output


@pytest.fixture
def home(tmp_path, monkeypatch):
    home = tmp_path / "home"
    (home / ".config/git").mkdir(parents=True)
    (home / ".gitconfig").write_text(
        "[user]\nname = 王 Owner\nemail = owner@example.com\n[init]\ndefaultBranch = main\n"
    )
    for name in [name for name in os.environ if name.startswith(("GIT_", "XDG_", "EMAIL"))]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    return home


@pytest.fixture
def repo(tmp_path, home):
    repo = Repo(tmp_path / "我的 repo's [1]")
    repo.path.mkdir()
    repo.sh("git init -q")
    repo.commit("a.txt", "one\ntwo\nthree\n")
    return repo


@pytest.fixture
def upstream(repo):
    """Somebody else's clone of the repository's remote."""
    repo.sh("git clone -q --bare . ../origin.git; git remote add origin ../origin.git; git fetch -q origin")
    repo.sh("git remote set-head origin main; git clone -q ../origin.git ../other")
    return Repo(repo.root / "other")
