"""Everything is found in place: after switching, quitting, a new daemon, and a reboot."""

import json
import re
import sqlite3
from contextlib import closing

import psutil

from support import clis
from support.harness import make_repository, until
from support.model_stub import ModelStub

PANES = "#{session_path} #{window_index} #{pane_id} #{pane_pid} #{pane_left},#{pane_top} #{pane_active}"


def test_two_worktrees_a_split_and_claude_code_outlast_the_workbench_and_the_daemon(terminal, repo):
    viva = terminal.viva
    with ModelStub() as stub:
        viva.env["PATH"] = f"{viva.bin}:{clis.PATH}"
        clis.configure(viva.home, viva.owner_home, claude=stub)
        viva.start().member("alice", engine="claude")
        viva.member("dev")
        first, second = (viva.finish(title, repo=repo, prompt="true") for title in ("Fix login", "修复结账"))
        terminal.resize(140, 40)
        terminal.open()

        terminal.click("Fix login")
        terminal.in_terminal("here$")
        terminal.enter("echo left in $(git branch --show-current)")
        terminal.sidebar()
        terminal.type("|echo right $((6*7))\r")  # typed ahead, and none of it may run as the sidebar's keys
        terminal.in_terminal(f"left in {first['work_location']['branch']}", "right 42")
        terminal.click("修复结账", then="echo second $((6*8))\r")
        terminal.in_terminal("second 48", without="right 42")

        stub.play({"shell": "echo made > made.txt; vivactl unfinished 'from the pane'"}, final="I made the file.")
        terminal.sidebar()
        terminal.type("aalice\r")
        terminal.in_terminal("Claude Code", "bypass permissions", "alice in a terminal")
        terminal.press("C-z")
        terminal.told("cannot suspend an agent")
        terminal.type("请创建文件")
        terminal.see("❯\xa0请创建文件")
        terminal.press("Enter")
        terminal.see("I made the file.")
        (run,) = viva.call("executions", status="running")
        assert (run["member"], run["tool"], run["request"]["kind"]) == ("alice", "claude", "user")
        assert run["sandbox"] != "none" and run["work_location"]["kind"] == "worktree"
        assert "请创建文件" in stub.last.text and "You are alice" in stub.last.text
        assert viva.events("task.unfinished")[0]["execution_id"] == run["id"]

        terminal.click("Fix login")
        terminal.in_terminal("right 42", without="I made the file.")
        before = terminal.inner("list-panes", "-a", "-F", PANES)
        terminal.quit()
        viva.restart()
        terminal.open()
        terminal.see("left in viva/", "right 42", "1 running", "*1")
        terminal.click("修复结账")
        terminal.in_terminal("second 48")
        terminal.click("alice idle")
        terminal.in_terminal("I made the file.")
        assert terminal.inner("list-panes", "-a", "-F", PANES) == before
        assert viva.call("show", id=run["id"])["pid"] == run["pid"] and viva.events("execution.adopted")

        terminal.type("/exit")
        terminal.see("Exit the CLI")
        terminal.press("Enter")
        ended = viva.wait(run["id"])
        assert ended["success"] and ended["session_id"] and ended["evidence"][0]["uncommitted"] == ["made.txt"]
        terminal.see("alice done", "*1")
        terminal.sidebar()
        terminal.press("r")
        terminal.in_terminal("alice in a terminal", "I made the file.", "bypass permissions")
        again = viva.call("show", id=run["task_id"])
        assert again["continues"] == run["id"] and again["resumed"]
        assert len(terminal.inner("list-panes", "-a").splitlines()) == len(before.splitlines())
        assert viva.call("show", id=second["id"])["work_location"] == second["work_location"]


def test_after_a_reboot_the_layout_returns_with_fresh_shells_and_no_agent(terminal, tmp_path):
    viva = terminal.viva
    viva.home = tmp_path / ("long " * 25)  # too long for a socket's address
    viva.env["VIVA_HOME"], viva.client.path = str(viva.home), str(viva.home / "vivad.sock")
    terminal.enter(f"export VIVA_HOME='{viva.home}'")
    viva.start().member("dev")
    repo = make_repository(tmp_path / "a #[b] ##[c] #{pid} #(touch ran);")
    answer = viva.run("Pair on it", repo=repo, interactive=True)
    path = viva.call("show", id=answer["execution_id"])["work_location"]["path"]
    terminal.open()
    terminal.click("Pair on it")
    terminal.in_terminal("1 dev")
    for keys, sign in (("|", "here$"), ("-mkdir sub; cd sub; echo in-$((1+1))\r", "in-2"), ("t", "2 bash")):
        terminal.sidebar()
        terminal.type(keys)
        terminal.in_terminal(sign)
    terminal.sidebar()
    terminal.type(",服务 #[bold]#S##;\r")
    terminal.in_terminal("2 服务 #[bold]#S##;")
    terminal.sidebar()
    terminal.type("1")
    terminal.in_terminal("in-2")

    def layout():
        shape = "#{window_active} #{pane_active} #{pane_left},#{pane_top},#{pane_width} #{pane_current_path}"
        listing = terminal.inner("list-panes", "-a", "-f", "#{m:*worktrees*,#{session_path}}", "-F", shape)
        return re.sub(r"/.*/", "", listing)

    def saved():
        with closing(sqlite3.connect(viva.home / "vivad.db")) as database:
            tabs = json.loads(database.execute("SELECT tabs FROM desks WHERE path = ?", [path]).fetchone()[0])
        return [(tab["name"], tab["active"], len(tab["panes"])) for tab in tabs]

    before = layout()
    assert path in terminal.inner("list-panes", "-a", "-F", "#{pane_current_path}").split("\n")
    assert str(repo) in terminal.inner("list-panes", "-a", "-F", "#{pane_current_path}").split("\n")
    assert "sub" in before and len(before.splitlines()) == 4
    until(lambda: saved() == [(None, True, 3), ("服务 #[bold]#S##;", False, 1)])
    terminal.quit()

    viva.kill()
    server = psutil.Process(int(terminal.inner("display", "-p", "#{pid}")))
    doomed = [server, *server.children(recursive=True)]
    for process in doomed:
        process.suspend()
    for process in reversed(doomed):
        process.kill()
    viva.start()
    assert viva.wait(answer)["status"] == "exited"
    terminal.open()
    terminal.see("2 服务 #[bold]#S##;", "here$", without="in-2")
    until(lambda: layout() == before)
    assert set(terminal.inner("list-panes", "-a", "-F", "#{pane_start_command}").split()) == set()
    assert len(viva.call("executions")) == 1 and not list(tmp_path.rglob("ran"))
