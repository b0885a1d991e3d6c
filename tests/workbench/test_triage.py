"""The morning in one pass, in a plain terminal and in the workbench."""

import pytest

from support.harness import git

COMMIT = "git add -A && git commit -qm Work"


@pytest.fixture
def night(viva, repo):
    (repo / "test_sum.py").write_text("def test_sum():\n    assert 1 + 1 == 2\n")
    git(repo, "add", ".")
    git(repo, "commit", "-qm", "Test")
    scripts = {
        "asks": "vivactl ask \"$(printf '[b]哪一个?[/b]\\033[2J\\nHeld     nothing')\"",
        "deletes": f"git rm -q test_sum.py; {COMMIT}",
        "fails": "echo broken; exit 3",
        "greets": f"(echo 你好; seq 40) > hello.txt; {COMMIT}",
        "waits": f"echo later > later.txt; {COMMIT}",
        "strays": f"echo no > no.txt; {COMMIT}",
    }
    tasks = {name: viva.finish(f"# {name}\n{text}", repo=repo)["task_id"] for name, text in scripts.items()}
    viva.ctl("wait", "--all", code=None)
    return tasks


def assert_decided(viva, repo, night):
    assert git(repo, "ls-tree", "--name-only", "main").split() == ["README.md", "hello.txt"]
    assert "answered" in viva.output(viva.wait(night["asks"])["id"])
    assert "mended" in viva.output(viva.wait(night["fails"])["id"])
    closed = {name for name, id in night.items() if viva.call("task.show", id=id)["status"] == "closed"}
    assert closed >= {"deletes", "greets", "strays"} and "waits" not in closed


def test_triage_in_a_terminal(viva, terminal, repo, night):
    listed = viva.json("triage")
    assert [each["task_id"] for each in listed] == list(night.values())
    assert listed[0]["choices"] == ["answer", "skip", "drop"] and "approve" not in listed[2]["choices"]
    assert listed[1]["flags"][0]["kind"] == "tests_deleted"
    assert "needs a terminal" in viva.ctl("triage", code=2).stderr

    def last(*wanted):
        terminal.see(*wanted, when=lambda: terminal.text.endswith(("q finish", "q not now", "go back):")))

    terminal.enter("clear; PAGER='tail -n 2' vivactl triage; echo left with $?")
    last("1 of 6", "Question │ [b]哪一个?[/b]\ufffd[2J", "│ Held     nothing", "r answer")
    terminal.paste("ddd")
    terminal.see(when=lambda: not viva.events("task.closed"))
    terminal.press("r")
    last("Answer (empty")
    terminal.enter("echo answered")
    last("2 of 6", "tests deleted: 1 test (test_sum)", "-def test_sum", "a approve")
    terminal.press("a")
    last("3 of 6", "# fails")
    terminal.press("b")
    last("Note (empty")
    terminal.enter("echo mended")
    last("4 of 6", "+你好", "more lines")
    terminal.press("v")
    last("+40")
    worktree = viva.call("worktree.path", id=night["greets"])["path"]
    git(worktree, "commit", "-q", "--allow-empty", "-m", "Meanwhile")
    terminal.press("a")
    last("Not done", "has changed", "+你好")
    terminal.press("a")
    last("5 of 6")
    terminal.press("s")
    last("6 of 6")
    terminal.press("d")
    last("You approved 2 tasks")
    terminal.press("l")
    terminal.see("Landed 2", "left with 0")
    assert_decided(viva, repo, night)


def test_triage_in_the_workbench(viva, terminal, repo, night):
    terminal.open()
    terminal.sidebar()
    terminal.press("m")
    terminal.see("1 of 6", "Question │ [b]哪一个?[/b]\ufffd[2J", "r answer")
    terminal.type("recho answered\r")
    terminal.see("2 of 6", "tests deleted: 1 test (test_sum)", "-def test_sum")
    terminal.type("ad")  # the second key must not reach a task that nobody has seen
    terminal.see("3 of 6", "Approved", "# fails")
    terminal.type("becho mended\r")
    terminal.see("4 of 6", "+你好", without="+40")
    terminal.press("PageDown", "PageDown", "PageDown")
    terminal.see("+40")
    for key, following in (("a", "5 of 6"), ("s", "6 of 6"), ("d", "You approved 2 tasks"), ("l", "y land")):
        terminal.press(key)
        terminal.see(following)
    terminal.press("y")
    terminal.see("Landed 2")
    assert_decided(viva, repo, night)
