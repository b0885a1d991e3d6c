"""The integration, through the real daemon."""

import json
import sqlite3
from contextlib import closing
from types import SimpleNamespace

import pytest

from support.harness import git, make_repository, until
from vivad.delivery.integration.caches import choose_cache

CHECK = "for each in *.sh; do sh -eu $each || exit; done"


def commit(script):
    return f"{script}; git add -A; git commit -qm Work"


class Night:
    """A repository whose check runs every script in it, and counts its own runs in clean checkouts."""

    def __init__(self, viva, tmp_path):
        self.viva, self.notes = viva, tmp_path / "notes"
        self.notes.mkdir()
        self.repo = make_repository(tmp_path / "我的 repo")
        self.write(self.repo, {"names": "LIMIT=1\n", "use.sh": ". ./names\n", ".gitignore": "modules/\n"})

    def write(self, checkout, files):
        for name, text in files.items():
            (checkout / name).write_text(text)
        git(checkout, "add", "-A")
        git(checkout, "commit", "-qm", "Write")

    def configure(self, clean="true", **more):
        """`clean` runs first, in the integration alone."""
        check = f"if [ -d .git ]; then echo >> {self.notes}/runs; {clean}; fi; {CHECK}"
        self.viva.call("repo.set", path=str(self.repo), check=check, allow_write=[str(self.notes)], **more)

    def checks(self):
        return (self.notes / "runs").read_text().count("\n") if (self.notes / "runs").exists() else 0

    def task(self, script, **options):
        return self.viva.run(commit(script), repo=self.repo, **options)["task_id"]

    def end(self):
        return until(lambda: (answer := self.viva.call("wait", all=True, seconds=5))["done"] and answer)

    def result(self, task):
        result = self.viva.call("task.show", id=task)["result"]
        return result["state"], result["proven"]

    def proof(self, task):
        return [each["data"] for each in self.viva.events("integration.judged") if each["task_id"] == task][-1]

    def teammate(self):
        git(self.repo.parent, "clone", "-q", "--bare", self.repo, "origin.git")
        git(self.repo, "remote", "add", "origin", self.repo.parent / "origin.git")
        git(self.repo.parent, "clone", "-q", "origin.git", "other")
        return self.repo.parent / "other"


@pytest.fixture
def night(viva, tmp_path):
    return Night(viva, tmp_path)


def test_of_two_that_break_together_the_later_is_held_and_the_rest_is_proven(night, viva):
    night.configure()
    before = git(night.repo, "rev-parse", "main")
    renames = night.task("echo MOST=1 > names")
    other = night.task("echo true > other.sh")
    imports = night.task("echo '. ./names; echo $LIMIT' > new.sh")
    assert night.end()["held"] == [imports]
    assert [night.result(each) for each in (renames, other, imports)] == [("ready", True)] * 2 + [("held", False)]
    assert night.proof(imports)["clashes_with"] == [renames]
    viva.ctl("wait", imports, code=1)
    assert git(night.repo, "rev-parse", "main") == before
    assert not git(night.repo, "status", "--porcelain")
    assert len(git(night.repo, "branch").splitlines()) == len(git(night.repo, "worktree", "list").splitlines()) == 4

    made = night.checks()
    viva.restart()
    night.end()
    assert night.checks() == made
    viva.call("task.close", id=renames)
    night.end()
    assert night.result(imports) == ("ready", True)


def test_a_dropped_dependency_passes_only_in_its_own_folder(night):
    night.write(night.repo, {"needs": "pad\n", "use.sh": "test -f modules/pad\n"})
    night.configure(setup="mkdir -p modules; for each in $(cat needs); do touch modules/$each; done")
    task = night.task(": > needs")
    night.viva.wait(task)
    assert night.result(task) == ("held", False)
    assert "passes only in its own folder" in night.proof(task)["detail"]


def test_a_red_base_is_blamed_on_nobody(night):
    night.configure()
    early = night.task("echo true > early.sh")
    night.end()
    night.write(night.repo, {"red.sh": "false\n"})
    assert night.result(early) == ("ready", False)
    late = night.task("echo true > late.sh")
    night.end()
    assert (night.result(early), night.result(late)) == (("ready", False), ("failed", False))
    assert night.proof(early)["outcome"] == night.proof(late)["outcome"] == "base_fails"


@pytest.mark.parametrize("parted", [False, True])
def test_work_is_judged_against_what_a_teammate_has_pushed(night, parted):
    other, task = night.teammate(), night.task("echo mine > README.md")
    night.end()
    assert (night.result(task), night.proof(task)["outcome"]) == (("ready", False), "untested")
    if parted:
        night.write(night.repo, {"local": "\n"})
    night.write(other, {"README.md": "theirs\n"})
    git(other, "push", "-q")
    night.viva.wait(task)
    assert night.result(task) == ("held", False)
    assert night.proof(task)["detail"] == "It conflicts with main in README.md."


def test_a_check_that_passes_at_the_second_try_is_called_flaky(night):
    night.configure(f"[ $(wc -l < {night.notes}/runs) -gt 1 ] || exit 1")
    task = night.task("echo true > new.sh")
    night.end()
    assert night.result(task) == ("ready", True)
    assert night.proof(task)["flaky"]


def test_its_check_takes_a_slot_and_is_adopted_after_a_kill(night, viva):
    night.configure(f"until [ -e {night.notes}/go ]; do sleep 0.05; done")
    viva.call("config.set", key="max_running", value="1")
    task = night.task("echo true > new.sh")
    until(lambda: viva.call("wait", id=task, seconds=0.2) and night.checks())
    viva.restart()
    later = viva.run("true")
    status = viva.call("status")
    assert [(each["state"], each["tasks"]) for each in status["integrating"]] == [("checking", [task])]
    assert "no free slot" in status["queued"][0]["waiting"]
    assert f"checking {task}" in viva.ctl("status", env={"COLUMNS": "300"}).stdout
    (night.notes / "go").touch()
    assert viva.wait(later)["success"]
    night.end()
    assert (night.result(task), night.checks()) == (("ready", True), 1)


def test_it_obeys_a_stop_a_pause_and_its_setting(night, viva):
    night.configure(f"until [ -e {night.notes}/go ]; do sleep 0.05; done")
    task = night.task("echo true > new.sh")
    until(lambda: viva.call("wait", id=task, seconds=0.2) and night.checks())
    viva.call("stop", all=True)
    night.end()
    assert (night.result(task), viva.call("status")["integrating"]) == (("ready", False), [])

    (night.notes / "go").touch()
    viva.call("config.set", key="queue_paused", value="on")
    viva.restart()
    night.end()
    assert [each["state"] for each in viva.call("status")["integrating"]] == ["waiting"]
    viva.call("config.set", key="queue_paused", value="off")
    night.end()
    assert (night.result(task), night.checks()) == (("ready", True), 2)

    viva.call("config.set", key="integration", value="off")
    other = night.task("echo true > other.sh")
    night.end()
    assert (night.result(task), night.result(other), night.checks()) == (("ready", False), ("ready", False), 2)


def test_the_clean_checkout_is_confined_and_has_what_a_worktree_has(night, viva, tmp_path):
    sibling = make_repository(tmp_path / "lib")
    git(night.repo, "-c", "protocol.file.allow=always", "submodule", "add", "-q", sibling, "sub")
    night.write(night.repo, {".worktreeinclude": ".env\n", ".gitignore": ".env\n", ".env": "A=1\n"})
    git(night.repo, "tag", "v1")
    has = "ls loose .env sub/README.md ../lib/README.md && git describe --tags && touch built"
    lacks = f'! cat "{night.repo}/names" && ! touch "{night.repo}/.git/x" && ! touch ../lib/x'
    lacks += ' && ! ls "$UV_CACHE_DIR/warm"'  # which a run could have poisoned
    night.configure(f"{has} && {lacks} || exit 1", sibling=[str(sibling)])
    task = viva.run('touch loose; mkdir -p "$UV_CACHE_DIR"; touch "$UV_CACHE_DIR/warm"', repo=night.repo)["task_id"]
    night.end()
    assert (night.result(task), night.checks()) == (("ready", True), 1)
    until(lambda: not list(viva.home.glob("trials/*/work")))


def test_each_own_check_runs_and_no_task_gets_the_access_of_another(night):
    lone = night.task("touch lone", check="test -f lone -a -f .git")  # which passes only in a worktree
    plain = night.task("touch plain", check="test -f plain")
    trusted = night.task("touch trusted", check=f"echo >> {night.notes}/runs", allow_write=[str(night.notes)])
    assert night.end()["held"] == [lone]
    assert (night.result(plain), night.result(trusted), night.checks()) == (("ready", True), ("ready", False), 1)
    assert "needs access" in night.proof(trusted)["detail"]


def test_a_check_of_its_own_that_the_base_has_broken_since_is_blamed_on_nobody(night):
    task = night.task("touch new", check=CHECK)
    night.end()
    night.write(night.repo, {"red.sh": "false\n"})
    night.viva.wait(task)
    assert (night.result(task), night.proof(task)["outcome"]) == (("ready", False), "base_fails")


def test_a_burst_takes_one_check_and_a_run_that_can_start_goes_first(night, viva):
    night.configure()
    viva.call("config.set", key="max_running", value="1")
    tasks = [night.task(f"touch {number}") for number in range(3)]
    tasks.append(night.task("test -f 0; touch 3", after=tasks[:1]))
    night.end()
    assert ([night.result(each) for each in tasks], night.checks()) == ([("ready", True)] * 4, 1)


def test_a_cache_serves_again_only_with_the_tasks_that_had_it_or_after_their_merge(tmp_path):
    def cache(id, tasks, merged=(), in_use=()):
        trial = SimpleNamespace(id=id, tasks=tasks)
        return choose_cache(tmp_path, trial, {str(tmp_path / name) for name in in_use}, merged.__contains__).name

    assert [cache("a", []), cache("b", ["t1"]), cache("c", ["t1", "t2"])] == ["a", "a", "a"]
    assert cache("d", ["t1"]) == "d"
    assert cache("e", ["t3"], merged=["t1"]) == "d"
    assert cache("f", ["t3"], in_use=["d"]) == "f"


def test_merged_code_gets_the_hosts_and_network_that_all_its_tasks_had(night):
    night.task("touch a", check="true", network="public", allow_host=["a.example", "both.example"])
    night.end()
    night.task("touch b", check="test -f b", allow_host=["both.example"])
    night.end()
    with closing(sqlite3.connect(night.viva.home / "vivad.db")) as db:
        made = [json.loads(terms) for (terms,) in db.execute("SELECT terms FROM trials ORDER BY rowid")]
    assert [(each["checks"], each["access"]) for each in made] == [
        (["true"], {"allow_host": ["a.example", "both.example"], "network": "public"}),
        (["test -f b"], {"allow_host": ["both.example"]}),
    ]
