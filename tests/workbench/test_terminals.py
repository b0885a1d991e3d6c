"""The panes are real terminals, and a run in one stays in its own."""

import shutil
import sys

from support.harness import until

# Takes the whole screen, asks for the mouse and bracketed paste, and shows its size and all that it is sent.
PROGRAM = r"""
import os, select, signal, termios, tty
cooked, (resized, ring), got = termios.tcgetattr(0), os.pipe(), b""
tty.setraw(0)
signal.signal(signal.SIGWINCH, lambda *_: os.write(ring, b"."))
os.write(1, b"\x1b[?1049h\x1b[?1000h\x1b[?1006h\x1b[?2004h")
while not got.endswith(b"q"):
    size = os.get_terminal_size()
    text = got.decode(errors="ignore").replace("\x1b", "^").replace("\r", "|").replace("\x1a", "Z")
    os.write(1, f"\x1b[H\x1b[2J\x1b[38;5;208msize\x1b[m {size.columns}x{size.lines}\r\n{text}".encode())
    for ready in select.select([0, resized], [], [])[0]:
        got += os.read(ready, 100).replace(b".", b"")
termios.tcsetattr(0, termios.TCSANOW, cooked)
os.write(1, b"\x1b[?1049l\x1b[?1000l\x1b[?2004l")
"""


def test_a_full_screen_program_gets_colour_size_mouse_paste_and_chinese_inside_the_owners_tmux(viva, terminal):
    (viva.owner_home / ".tmux.conf").write_text("set -g status-left OWNERS\nset -g prefix C-a\n")
    (viva.owner_home / "program.py").write_text(PROGRAM)
    settings = ("show", "-g", ";", "show", "-s", ";", "show", "-gw", ";", "list-keys")
    before = terminal.tmux(*settings)
    terminal.open()
    terminal.see("No repository", "here$", without="OWNERS")
    terminal.press("Escape")
    terminal.in_terminal()
    terminal.enter(f"echo before; {sys.executable} program.py")
    terminal.see("size 49x22", without="before")
    assert "\x1b[38;5;208m" in terminal.tmux("capture-pane", "-pe")
    terminal.type("中文输入")
    terminal.press("C-a", "C-b", "C-z", "Up", "Escape")
    terminal.see("中文输入Z^[A^")
    terminal.paste("一\ntwo")
    terminal.see("^[200~一|two^[201~")
    terminal.click("size")
    terminal.see("^[<0;1;1M")
    terminal.type("\x1b[<64;40;10M")
    terminal.see("<64;9;8M")
    terminal.resize(160, 50)
    terminal.see("size 113x48")
    terminal.sidebar()
    terminal.press("f")
    terminal.see("size 160x48", without="Worktrees")
    terminal.press("C-]")
    terminal.see("size 113x48", "Worktrees")
    terminal.click("size")
    terminal.in_terminal()
    terminal.type("q")
    terminal.see("before", without="中文输入")

    viva.call("config.set", key="workbench_key", value="C-q")
    terminal.see("Ctrl-q for the sidebar")
    terminal.press("C-q")
    terminal.see("q quit")
    viva.call("config.set", key="workbench_key", value="C-]")
    terminal.press("Escape")
    terminal.in_terminal()
    terminal.enter("vivactl ui")
    terminal.see("this terminal is inside the workbench")
    terminal.click("+")
    terminal.see("2 bash", "here$", without="before")
    terminal.enter("exit")
    terminal.see("before", without="2 bash")
    terminal.enter("exit")
    terminal.see("No terminal is open here", without="Ctrl-] ")
    terminal.press("t")
    terminal.in_terminal("here$")
    assert terminal.tmux(*settings) == before
    terminal.tmux("kill-server")  # as when an SSH connection drops
    until(lambda: [path.name for path in (viva.home / "terminals").iterdir()] == ["tmux.sock"])
    until(lambda: not terminal.inner("list-clients"))
    assert "here$" in terminal.inner("capture-pane", "-p")


def test_attach_joins_follows_or_reopens_and_a_confined_run_keeps_to_its_pane(viva, terminal, repo):
    viva.call("config.set", key="stop_grace_seconds", value=0)  # an interactive shell ignores SIGTERM
    answer = viva.run("Pair", repo=repo, interactive=True)
    id, socket = answer["execution_id"], viva.home / "terminals" / "tmux.sock"
    assert "needs a terminal" in viva.ctl("attach", id, code=2).stderr
    terminal.inner("set-buffer", "the owner's copy")
    terminal.enter(f"clear; vivactl attach {id}; echo left with $?")
    terminal.told("Ctrl-] leaves")
    terminal.enter(f"clear; tmux -S '{socket}' send-keys x 2>/dev/null; echo \"tmux $? [$TMUX] $VIVA_EXECUTION\"")
    terminal.see(f"tmux 1 [] {id}")
    terminal.enter(r"printf '\033]52;c;bWluZQ==\a'; vivactl ui --json | cut -c-40; echo asked $((1+1))")
    terminal.see("FORBIDDEN", "asked 2")
    assert terminal.inner("list-buffers", "-F", "#{buffer_sample}") == "the owner's copy"
    terminal.press("C-]")
    terminal.see(f"{id}: running", "left with 0")

    terminal.inner("send-keys", r"printf '\a'", "Enter")
    until(lambda: viva.call("workbench.board")["agents"][0]["state"] == "rang the bell")
    terminal.inner("send-keys", r"printf '\033[?1004h'; exit 3", "Enter")  # it ends with focus reports on
    ended = viva.wait(id)
    assert (ended["status"], ended["exit_code"]) == ("failed", 3)
    assert "asked 2" in viva.ctl("logs", id).stdout

    terminal.enter(f"clear; TMUX= tmux -S '{socket}' attach; echo left with $?")
    terminal.see("asked 2", "Enter closes this pane")
    terminal.inner("detach-client")
    terminal.see("left with 0")  # on a dead pane, these changes of focus crash tmux 3.3

    reopened = viva.json("attach", id)
    assert viva.call("show", id=reopened["execution_id"])["continues"] == id
    assert viva.json("attach", id) == reopened
    assert viva.call("stop", id=reopened["execution_id"])["status"] == "stopped"

    gate = viva.root / "go"
    headless = viva.run(f"echo one; until [ -e '{gate}' ]; do sleep 0.05; done; echo two", no_sandbox=True)
    terminal.enter(f"clear; vivactl attach {headless['task_id']}; echo left with $?")
    terminal.see("one", without="left with")
    gate.touch()
    terminal.see("two", "left with 0")


def test_without_tmux_it_says_how_to_get_it(stopped):
    (stopped.bin / "git").symlink_to(shutil.which("git"))
    stopped.env["PATH"] = str(stopped.bin)
    stopped.start().member("dev")
    assert "install tmux`" in stopped.ctl("ui", code=1).stderr
    refusal = stopped.refused("run", text="Pair", to="dev", no_repo=True, interactive=True, no_sandbox=True)
    assert "tmux is not installed" in refusal.message and "install tmux`" in refusal.hint
    stopped.program("tmux", "echo tmux 3.2a")
    assert "3.2a is too old" in stopped.ctl("ui", code=1).stderr
    assert not stopped.call("executions") and not stopped.errors()


def test_attach_names_what_keeps_it_from_a_terminal(viva, terminal):
    id = viva.run("Pair", interactive=True)["execution_id"]
    assert "install tmux`" in viva.ctl("attach", id, "--json", env={"PATH": str(viva.bin)}, code=1).stderr
    for command in (f"attach {id}", "ui"):
        terminal.enter(f"clear; TERM=unheard-of vivactl {command}; echo {command} left with $?")
        terminal.see("error: UNAVAILABLE", "unheard-of", "TERM=xterm-256color", f"{command} left with 1")


def test_runs_that_end_at_once_keep_their_screens_and_leave_no_dead_pane(viva, terminal):
    viva.catalog(workers=[{"name": "shell", "interactive": ["-c", "echo on screen"]}])
    for answer in [viva.run("Quick", interactive=True) for _ in range(5)]:
        assert viva.output(viva.wait(answer)["id"]) == "on screen\n"
    assert terminal.inner("list-panes", "-a", "-F", "#{pane_dead}").split() == ["0"] * 5


def test_a_launcher_whose_daemon_died_before_the_hand_over_is_stopped(viva, terminal):
    viva.call("config.set", key="stop_grace_seconds", value=0)
    kill = f'case "$*" in *pane-died*) kill -9 {viva.process.pid};; esac'
    viva.program("tmux", f'{shutil.which("tmux")} "$@" && {kill}')
    viva.refused("run", text="Pair", to="dev", no_repo=True, interactive=True)
    until(lambda: any(claim.read_text() for claim in viva.home.glob("runs/*/claim")))
    (viva.bin / "tmux").unlink()
    viva.restart()
    (execution,) = viva.call("executions")
    ended = viva.wait(execution["id"])
    assert ended["status"] == "stopped" and "before its CLI had started" in ended["detail"]
