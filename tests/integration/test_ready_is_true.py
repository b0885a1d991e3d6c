"""Scripted agents do what they like with git, the base moves, and the daemon is killed.

Whatever is then called ready and proven passes the check once merged, and no commit is lost. $VIVA_PROOF_SEEDS, such
as 200, tries that many nights.
"""

import os
import random
import subprocess
from contextlib import suppress

import pytest

from support.harness import git, make_repository, until
from vivactl.client import Refusal

SEEDS = range(int(os.environ.get("VIVA_PROOF_SEEDS", "1")))
CHECK = 'for each in *.sh; do sh -eu "$each" || exit; done'
NAMES = "".join(f"N{number}=1\n\n\n\n" for number in range(3))

# `{id}` is new each time, and `{n}` is one of the names. `keep` notes a commit that must never be lost.
EDITS = [
    "echo true > {id}.sh",
    "echo '. ./names; echo $N{n}' > {id}.sh",
    "echo '. ./names; echo $N{n}' > {id}.sh",
    "sed 's/^N{n}=/M{id}=/' names > new; mv new names",
    "echo {id} > README.md",
    "touch {id}.local; echo 'test -f {id}.local' > {id}.sh",  # passes only beside an ignored file
]
HABITS = [
    "{edit}; save; keep",
    "{edit}; save; keep",
    "{edit}; save; keep",
    "{edit}",
    "{edit}; git add -A",
    "{edit}; save; echo more > {id}.txt; git add -A; git commit -q --amend -m Again; keep",
    "echo false > {id}.sh; save; git reset -q --hard HEAD~1; {edit}; save; keep",
    "echo false > {id}.sh; save; keep; git checkout -q --detach HEAD~1",
    "git checkout -q --detach; {edit}; save; keep",
    "git checkout -q --detach; echo false > {id}.sh; save; keep; git checkout -q -; {edit}; save; keep",
    "git checkout -qb viva/$VIVA_TASK/{id}; {edit}; save; keep; git checkout -q -",
    "{edit}; git stash -qu; echo true > {id}b.sh; save; keep",
    "{edit}; save; keep; git merge -q --no-edit main || git merge --abort",
    "{edit}; save; keep; git revert --no-edit HEAD; keep",
    "{edit}; save; keep; git merge --no-commit --no-ff origin/main; true",
]


class Night:
    def __init__(self, viva, root, seed):
        self.viva, self.root, self.random = viva, root, random.Random(seed)
        self.tasks, self.count, self.proven = [], 0, 0
        self.repo, self.other, self.notes = make_repository(root / "repo"), root / "other", root / "notes"
        self.notes.mkdir()
        (self.notes / "kept").touch()
        for name, text in {"names": NAMES, "start.sh": ". ./names\n", ".gitignore": "*.local\n"}.items():
            (self.repo / name).write_text(text)
        git(self.repo, "add", "-A")
        git(self.repo, "commit", "-qm", "Names")
        git(root, "clone", "-q", "--bare", "repo", "origin.git")
        git(root, "clone", "-q", "origin.git", "other")
        git(self.repo, "remote", "add", "origin", root / "origin.git")
        git(self.repo, "fetch", "-q")
        viva.call("repo.set", path=str(self.repo), check=CHECK, allow_write=[str(self.notes)])

    def fill(self, text):
        self.count += 1
        return text.format(id=f"f{self.count}", n=self.random.randrange(3))

    def script(self):
        save = "save() { git add -A; git commit -q --allow-empty -m Work; }"
        keep = f"keep() {{ git rev-parse HEAD >> {self.notes}/kept; }}"
        habit = self.random.choice(HABITS).replace("{edit}", self.random.choice(EDITS))
        return f"{save}; {keep}; {self.fill(habit)}"

    def start_task(self):
        self.tasks.append(self.viva.run(self.script(), repo=self.repo)["task_id"])

    def work_again(self):
        self.viva.call("dispatch", task=self.random.choice(self.tasks), to="dev", prompt=self.script())

    def teammate_pushes(self):
        self.edit(self.other, EDITS[:5])
        git(self.other, "push", "-q")

    def owner_commits(self):
        self.edit(self.repo, EDITS[:3])

    def edit(self, checkout, edits):
        """People keep their own checkout green."""
        subprocess.run(self.fill(self.random.choice(edits)), shell=True, cwd=checkout, check=True)
        if subprocess.run(CHECK, shell=True, cwd=checkout, capture_output=True).returncode:
            git(checkout, "stash", "-qu")
        git(checkout, "add", "-A")
        git(checkout, "commit", "-q", "--allow-empty", "-m", "By hand")

    def owner_closes(self):
        with suppress(Refusal):  # It may be running.
            self.viva.call("task.close", id=(task := self.random.choice(self.tasks[1:])))
            self.tasks.remove(task)
            self.viva.call("worktree.clean")
            self.start_task()

    def kill(self):
        self.viva.call("wait", all=True, seconds=self.random.random() * 0.6)
        self.viva.restart()

    def settle(self):
        until(lambda: self.viva.call("wait", all=True, seconds=5)["done"])

    def results(self):
        return [self.viva.call("task.show", id=task)["result"] for task in self.tasks]

    def check_what_is_proven(self):
        """With plain git, in a clone of its own."""
        while (results := self.results()) != self.results():  # The integration may end between two answers.
            pass
        commits = [each["commit"] for each in results if each["state"] == "ready" and each["proven"]]
        if not commits:
            return
        self.proven += len(commits)
        clone = self.root / self.fill("clone-{id}")
        git(self.root, "clone", "-q", "--shared", "repo", clone)
        with (clone / ".git/objects/info/alternates").open("a") as alternates:
            alternates.writelines(f"{store}\n" for store in self.viva.home.glob("git/*/objects"))
        git(clone, "pull", "-q", "--no-rebase", "--no-edit", self.root / "origin.git", "main")
        for commit in commits:
            git(clone, "merge", "-q", "--no-edit", commit)
        ran = subprocess.run(CHECK, shell=True, cwd=clone, capture_output=True, text=True)
        assert ran.returncode == 0, (ran.stderr, results)

    def check_what_lands(self):
        proven = [each["commit"] for each in self.results() if each["state"] == "ready" and each["proven"]]
        before = git(self.repo, "rev-parse", "main")
        told = self.viva.ctl("land", code=None, cwd=self.repo)
        for commit in proven:
            assert git(self.repo, "branch", "--list", "main", "--contains", commit), (told.stdout, told.stderr)
        if git(self.repo, "rev-parse", "main") != before:
            assert subprocess.run(CHECK, shell=True, cwd=self.repo).returncode == 0


@pytest.mark.parametrize("seed", SEEDS)
def test_what_is_ready_and_proven_passes_once_merged_and_no_commit_is_lost(viva, tmp_path, seed):
    night = Night(viva, tmp_path, seed)
    night.tasks.append(viva.run("echo true > plain.sh; git add -A; git commit -qm Plain", repo=night.repo)["task_id"])
    night.settle()
    night.check_what_is_proven()
    assert night.proven == 1
    night.start_task()
    moves = [night.teammate_pushes, night.owner_commits, night.owner_closes]
    for _ in range(3):
        for act in night.random.choices([*[night.start_task] * 6, night.work_again, night.kill, *moves], k=4):
            act()
        night.kill()
        night.settle()
        night.check_what_is_proven()
        night.random.choice(moves)()
        night.check_what_is_proven()
    night.settle()
    night.check_what_lands()

    for task in night.tasks:
        viva.call("task.close", id=task)
    viva.call("worktree.clean")
    git(night.repo, "reflog", "expire", "--expire=now", "--all")
    git(night.repo, "gc", "-q", "--prune=now")
    git(night.repo, "fsck", "--no-dangling")
    for commit in (night.notes / "kept").read_text().split():
        git(night.repo, "cat-file", "-e", commit)
