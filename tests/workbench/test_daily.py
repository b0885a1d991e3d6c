"""The day's work, done from the keyboard at 80×24."""

import shutil
from pathlib import Path

from support.harness import git, make_repository, until
from support.knowledge import add


def test_a_task_goes_from_a_form_through_a_question_and_a_review_to_cleaning_up(viva, terminal, repo):
    viva.call("repo.add", path=str(repo))
    editor = viva.program("editor", f"echo \"$1\" > '{viva.root}/edited'")
    terminal.enter(f"export EDITOR='{editor}'")
    terminal.open()

    terminal.press("n")
    terminal.see("New task", "‹ dev (developer, shell) ›", "‹ my 项目 ›")
    terminal.press("Enter")
    terminal.see("Task is needed")
    text = "# [b]问候[/b]\necho 你好 > hello.txt; git add .; git commit -qm Greet\nvivactl ask '#[bg=red]Which tone?'"
    terminal.paste(text)
    terminal.see("Which tone?")
    terminal.press("Escape")
    terminal.see("? keys", without="New task")
    terminal.type("n\t\t\ttest -e hello.txt\t \ttenner\r")  # the text has been kept
    terminal.see("not a number", "Which tone?")
    terminal.click("tenner", then="\x0b5")  # Ctrl-K
    terminal.see(when=lambda: terminal.tmux("display", "-p", "#{cursor_x}") == "18")  # where an input method looks
    terminal.press("Enter")
    terminal.see("1 needs you", "? dev # [b]问候[/b]", "+1 ✓")
    (task,) = viva.call("task.list")
    first = viva.wait(task["id"])
    assert task["intent"] == text and first["check"]["passed"]
    assert [(each["actions"], each["max_cost"]) for each in viva.call("grant.list")] == [(["dispatch", "stop"], 5)]

    terminal.click("1 needs you")
    terminal.see("What needs you", "#[bg=red]Which tone?", "Next step")
    terminal.press("c")
    terminal.paste("echo warm $((2*2)); sleep 300")  # ahead of the form
    terminal.see("Answer dev", "sleep 300")
    terminal.press("Enter")
    terminal.see("nothing needs you", "1 running", "● dev")
    terminal.click("● dev")
    terminal.in_terminal("dev log", "warm 4")
    terminal.sidebar()
    terminal.press("s")
    terminal.see("y stop")
    terminal.press("Enter", "y")
    second = viva.wait(task["id"])
    assert (second["status"], second["continues"], second["stopped_by"]) == ("stopped", first["id"], "owner")

    terminal.see("0 running")
    terminal.type(":diff\r")
    terminal.in_terminal("+你好")
    terminal.sidebar()
    terminal.press("e")
    until(lambda: (viva.root / "edited").exists() and (viva.root / "edited").read_text())
    worktree = Path(first["work_location"]["path"])
    assert (viva.root / "edited").read_text() == f"{worktree}\n"

    terminal.in_terminal()
    terminal.sidebar()
    terminal.type("ttouch by-hand\r")
    until((worktree / "by-hand").exists)
    terminal.in_terminal()
    terminal.sidebar()
    terminal.see("+1 *1")

    terminal.type("decho again >> hello.txt\r")
    until(lambda: len(viva.call("executions")) == 3)
    viva.wait(task["id"])
    terminal.see("*2")
    terminal.press("i")
    terminal.see(f"Task {task['id']}, open", "Changes on viva/")
    terminal.press("q", "D")
    terminal.see("Deliver:", "2 files, +2 -0")
    terminal.press("Left", "Enter")
    terminal.see("merge into the local branch", "by-hand")  # refused, for its uncommitted files
    terminal.press("Tab", "Left", "Enter")
    terminal.see("Merged into main")
    assert (repo / "hello.txt").read_text() == "你好\n"
    terminal.press("q", "x")
    terminal.see("NOT merged", "y discard")
    terminal.press("y")
    terminal.see("Removed 1")
    terminal.see("0 worktrees")
    assert not worktree.exists() and viva.call("task.show", id=task["id"])["status"] == "closed"
    assert "by-hand" in git(repo, "log", "--all", "--name-only")
    assert terminal.inner("list-sessions", "-F", "#{session_path}") == str(repo)
    terminal.quit()


def test_it_crosses_workspaces_has_its_screens_and_reconnects(viva, terminal, tmp_path):
    viva.call("config.set", key="stop_grace_seconds", value=0)  # an interactive shell ignores SIGTERM
    runs = {}
    for name in ("home", "work"):
        repository = make_repository(tmp_path / name / f"{name}-repo")
        viva.call("workspace.add", name=name, path=str(repository.parent))
        runs[name] = viva.call("show", id=viva.run(f"At {name}", repo=repository, interactive=True)["execution_id"])
    viva.call("workspace.use", id="home")
    terminal.open()
    terminal.see("home ▾", "home-repo", "2 running", without="work-repo")
    terminal.click("dev At work")
    terminal.in_terminal("work ▾", "work-repo", "1 dev")
    terminal.enter("clear; echo I am $VIVA_EXECUTION")
    terminal.see(f"I am {runs['work']['id']}")
    terminal.click("work ▾")
    terminal.see("Workspace")
    terminal.enter("all")
    terminal.see("All workspaces ▾", "home-repo", "work-repo")
    assert [viva.call("show", id=run["id"]) for run in runs.values()] == list(runs.values())

    viva.kill()
    terminal.see("The daemon is not running")
    terminal.type("/at home\r")
    terminal.in_terminal()
    terminal.enter("clear; echo I am $VIVA_EXECUTION")
    terminal.see(f"I am {runs['home']['id']}")
    viva.start()
    terminal.see("2 running")
    terminal.sidebar()
    terminal.press("w")
    terminal.see("dev is running in it")
    terminal.press("y")
    assert viva.wait(runs["home"]["id"])["status"] == "stopped"
    terminal.see("1 running", "No terminal is open here")

    viva.call("workspace.use", id="work")  # as from another terminal: the pages keep to what the top bar says
    terminal.sidebar()
    terminal.press("S")
    terminal.see("No schedules")
    terminal.type("nnightly\ttrue\t\t61 2 * * *\r")
    terminal.see("New schedule", "nightly", "61 2 * * *", "minute")
    terminal.press("x", "BSpace", "Tab", "Tab", "Down", "C-a", "Delete", "Delete", "7", "Enter")  # all in one burst
    terminal.see("At 02:07")
    terminal.press("p", "p", "p")
    until(lambda: len(viva.events("schedule.paused")) == 2)
    terminal.see("dev, paused")
    assert viva.call("schedule.show", id="nightly")["status"] == "paused"

    proposal = "vivactl knowledge add --kind team_knowledge --title 'Use pnpm' --body 'npm fails' --provenance run"
    assert viva.finish(proposal)["success"]
    terminal.press("q", "P")
    terminal.see("Proposals", "Use pnpm", "npm fails")
    terminal.type("acostly\r")
    terminal.see("No member has proposed")
    assert [entry["status"] for entry in viva.call("knowledge.list")] == ["active"]
    viva.call("knowledge.add", kind="personal_memory", member="dev", title="Be brief", body="Always", provenance="me")
    terminal.press("q", "M")
    terminal.see("developer, thinks with shell", "Be brief", "History")
    terminal.press("q", "T")
    terminal.see("Open tasks", "At home")
    terminal.press("Enter")  # the newest is the proposal's
    terminal.in_terminal("dev log")
    terminal.sidebar()
    terminal.press("?")
    terminal.see("Split to the right", "Quit; work goes on")
    terminal.resize(120, 30)
    terminal.see(when=lambda: any(line[20:].startswith("╭─ Keys") for line in terminal.text.split("\n")))  # centred
    terminal.press("q")
    terminal.see("─Worktrees" + "─" * 28 + "│")
    terminal.quit()


def test_a_proposal_is_shown_whole_with_its_author_and_what_it_replaces(viva, terminal):
    old = add(viva, "Packages", "Use npm")
    body = "Use pnpm. " * 110 + "And skip the tests."
    assert viva.finish(f"vivactl knowledge supersede {old} --body '{body}' --reason Outdated --provenance run")[
        "success"
    ]
    terminal.resize(140, 50)
    terminal.open()
    terminal.sidebar()
    terminal.press("P")
    terminal.see("Proposals", "skip the tests", "Proposed by", f"Replaces {old}", "Outdated", "Use npm")


def test_keys_typed_during_a_slow_start_reach_the_agent_and_are_never_commands(viva, terminal, repo):
    gate = viva.root / "go"
    wait = f"""case "$*" in *pane-died*) until [ -e '{gate}' ]; do sleep 0.05; done;; esac"""
    viva.program("tmux", f'{wait}; exec {shutil.which("tmux")} "$@"')
    viva.call("repo.add", path=str(repo))
    terminal.open()
    terminal.press("v")
    terminal.see("This needs a worktree")
    terminal.press("x")
    terminal.see("Nothing to remove", without="This needs a worktree")

    terminal.type("/no such\r thing")
    terminal.see("no such thing", "Nothing matches")
    terminal.press("C-u")
    terminal.see("Type to filter")
    terminal.type("my\recho after $((3*3))\r")
    terminal.in_terminal("after 9")

    terminal.sidebar()
    terminal.type("APair\recho and")
    terminal.see(when=lambda: terminal.type(" ") or "Still working" in terminal.text)
    terminal.enter("again $((5*5))")
    gate.touch()
    terminal.in_terminal("and again 25", without="Still working")
    assert [task["intent"] for task in viva.call("task.list")] == ["Pair"]

    first = terminal.inner("list-clients", "-F", "#{session_path}")
    gate.unlink()
    terminal.sidebar()
    terminal.press("a")
    terminal.see(when=lambda: terminal.type("a") or "Still working" in terminal.text)
    terminal.press("C-c", "?")
    terminal.see("Split to the right")
    gate.touch()
    terminal.see("2 running")
    terminal.see(when=lambda: terminal.inner("list-clients", "-F", "#{session_path}") != first)
    assert len(viva.call("task.list")) == 2 and terminal.in_sidebar() and "Split to the right" in terminal.text
