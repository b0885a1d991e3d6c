"""A real terminal to type into and read: a tmux server that stands for the owner's own."""

import subprocess
import time

from rich.cells import cell_len

from support.harness import BIN, until


def tmux_at(socket, *arguments, env=None):
    """The socket is named from its folder, since a test's paths can be too long for one."""
    command = ["tmux", "-u", "-f", "/dev/null", "-S", socket.name, *map(str, arguments)]
    return subprocess.run(command, cwd=socket.parent, env=env, capture_output=True, text=True).stdout.rstrip("\n")


class Terminal:
    def __init__(self, viva, columns=80, lines=24):
        self.viva = viva
        self.socket = viva.root / "owners.sock"
        self.env = viva.env | {"PATH": f"{viva.env['PATH']}:{BIN}", "SHELL": "/bin/bash", "PS1": "outside$ "}
        self.tmux("new-session", "-d", "-x", columns, "-y", lines, "-c", viva.root, "/bin/sh", "-i")
        self.tmux("set", "-g", "status", "off")
        self.resize(columns, lines)

    def tmux(self, *arguments):
        return tmux_at(self.socket, *arguments, env=self.env)

    def inner(self, *arguments):
        """Ask the server that holds Viva's terminals."""
        return tmux_at(self.viva.home / "terminals" / "tmux.sock", *arguments)

    def in_sidebar(self):
        """Where the keyboard really is. The hints on the screen follow a moment later."""
        (frame,) = self.viva.home.glob("terminals/frame-*.sock")
        return tmux_at(frame, "display", "-p", "#{pane_index}") == "0"

    def told(self, text):
        """Wait for a message of the terminals' server. On the screen it lasts only a moment."""
        until(lambda: any("message: " in line and text in line for line in self.inner("show-messages").split("\n")))

    @property
    def text(self):
        return self.tmux("capture-pane", "-p")

    def see(self, *wanted, without=None, when=lambda: True):
        deadline, pause = time.monotonic() + 90, 0.02
        while True:
            text = self.text
            if all(each in text for each in wanted) and not (without and without in text) and when():
                return text
            assert time.monotonic() < deadline, f"wanted {wanted} without {without!r}:\n{text}"
            time.sleep(pause := min(pause * 1.3, 0.3))  # each look is a process, which a slow machine feels

    def press(self, *keys):
        self.tmux("send-keys", *keys)

    def type(self, text):
        self.tmux("send-keys", "-l", "--", text)

    def enter(self, text):
        self.type(f"{text}\r")

    def paste(self, text):
        self.tmux("set-buffer", text, ";", "paste-buffer", "-p")

    def click(self, text, then=""):
        time.sleep(0.5)  # tmux takes any two clicks within 300 ms for a double one
        lines = self.see(text).split("\n")
        row = next(number for number, line in enumerate(lines) if text in line)
        column = cell_len(lines[row].partition(text)[0])
        self.type("".join(f"\x1b[<0;{column + 1};{row + 1}{end}" for end in "Mm") + then)

    def resize(self, columns, lines):
        self.tmux("resize-window", "-x", columns, "-y", lines)

    def open(self):
        self.enter("clear; vivactl ui; echo left with $?")
        self.see("Worktrees", "▌", "? keys")

    def sidebar(self):
        """Take the keyboard to the sidebar, unless it is there."""
        self.see("? keys")
        if not self.in_sidebar():
            self.press("C-]")
        self.see("? keys", without="Ctrl-] ", when=self.in_sidebar)

    def in_terminal(self, *wanted, without=None):
        return self.see("Ctrl-] ", *wanted, without=without, when=lambda: not self.in_sidebar())

    def quit(self):
        self.sidebar()
        self.press("q")
        self.see("left with 0", without="Worktrees")

    def close(self):
        for socket in (self.socket, *self.viva.home.glob("terminals/*.sock")):
            tmux_at(socket, "kill-server")
