"""The frame around one workbench. It ends with the workbench; the terminals that it shows do not."""

import os
import shlex
import shutil
import signal
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from vivad.model.language import tr
from vivad.protocol.tmux import Command, Tmux, literal, target, terminals_server, unfit_terminal

SIDEBAR, TERMINALS = ":.0", ":.1"
# -P and -E: the current folder may be a worktree, whose files must not pass for modules.
PYTHON = [sys.executable, "-EP", "-m"]
_SIZE = ["display-message", "-p", "-t", SIDEBAR, "#{pane_width} #{pane_height}"]
_EMPTY = r"printf '\033c\033[?25l\n  %s\n  %s\n'"
_REST = "stty -isig -echo; exec sleep 2147483647"  # the frame ends with either of its panes


class Frame:
    def __init__(self, home: Path, name: str) -> None:
        self.tmux = Tmux(home, name, Path(__file__).with_name("frame.conf"), os.environ)
        self._terminals = terminals_server(home, os.environ)
        self._home, self._name = home, name
        self._tty = ""  # by which the terminals' server knows this frame's client
        self._top: tuple[str, ...] = ()

    def run(self, start: str) -> str:
        """Fill this terminal until the owner leaves. Gives what the sidebar said if it failed."""
        errors = self.tmux.socket.with_suffix(".errors")
        columns, lines = shutil.get_terminal_size()
        sidebar = [*PYTHON, "vivactl.workbench", str(self._home), self._name, start]
        session = ["new-session", "-x", str(columns), "-y", str(lines), "/bin/sh", "-c", _REST]
        split = ["split-window", "-hb", "/bin/sh", "-c", 'exec "$@" 3>"$0"', str(errors), *sidebar]
        program, *arguments = self.tmux.argv(session, split, ["run", "-C", "resize-pane -x #{E:@sidebar}"])
        colour = ["-T", "RGB"] if os.environ.get("COLORTERM") in ("truecolor", "24bit") else []
        self.tmux.folder.mkdir(exist_ok=True)
        try:
            with _ended_by_hang_up():
                done = subprocess.run(
                    [program, *colour, *arguments], cwd=self.tmux.folder, env=self.tmux.environ, capture_output=True
                )
            if done.returncode and not errors.exists():
                raise unfit_terminal(done.stderr)
            return errors.read_text("utf-8", "replace") if errors.exists() else ""
        finally:
            self.tmux.attempt(["kill-server"])
            errors.unlink(missing_ok=True)
            self.tmux.socket.unlink(missing_ok=True)

    def bind(self, key: str, earlier: str) -> None:
        """While a dialog fills the frame, the keyboard stays with it."""
        in_dialog = "#{&&:#{window_zoomed_flag},#{==:#{pane_index},0}}"
        self.tmux.attempt(
            ["bind", "-n", key, "if", "-F", in_dialog, "", "select-pane -t :.+"], ["unbind", "-qn", earlier]
        )

    def top(self, *parts: str) -> None:
        """The parts of the top bar, with tmux's styles."""
        if parts != self._top:
            self._top = parts
            pairs = zip(("@left", "@counts", "@right", "@first"), parts, strict=True)
            self.tmux.attempt(*(["set-option", "-g", *pair] for pair in pairs))

    def show(self, path: str) -> bool:
        """Put a folder's terminals on the right. False if it has none open."""
        if self._tty and self._terminals.attempt(["switch-client", "-c", self._tty, "-t", target(path)]) is not None:
            return True
        if not self._terminals.has_session(path):
            return False
        attach = shlex.join(self._terminals.argv(["attach-session", "-t", target(path)]))
        leave = shlex.join(self.tmux.argv(["select-pane", "-t", SIDEBAR]))
        said = tr("No terminal is open here."), tr("Choose a worktree, and press Enter.")
        empty = f"{_EMPTY} {shlex.join(said)}"
        start = ["-c", literal(str(self.tmux.folder)), "/bin/sh", "-c", f"TMUX= {attach}; {empty}; {leave}; {_REST}"]
        self._tty = self.tmux.run(
            ["respawn-pane", "-k", "-t", TERMINALS, *start], ["display-message", "-p", "-t", TERMINALS, "#{pane_tty}"]
        )
        return True

    def showing(self) -> str | None:
        """The folder on the right, which `vivactl attach` in a pane may have changed."""
        clients = self._terminals.attempt(["list-clients", "-F", "#{client_tty} #{session_path}"]) or ""
        paths = {tty: path for tty, _, path in (line.partition(" ") for line in clients.split("\n"))}
        return paths.get(self._tty) or None

    def focus_terminals(self, alone: bool, ahead: list[Command]) -> None:
        """What was typed `ahead` goes in the same step, so that no later key gets there first."""
        self.tmux.attempt(["select-pane", "-t", TERMINALS], *([_zoom(TERMINALS)] if alone else []), *ahead)

    def sidebar_has_focus(self) -> bool:
        return self.tmux.run(["display-message", "-p", "-t", SIDEBAR, "#{pane_active}"]) == "1"

    def size(self) -> list[int]:
        return _numbers(self.tmux.run(_SIZE))

    def width(self) -> int:
        """Of the whole frame, as a dialog gets it."""
        return int(self.tmux.run(["display", "-p", "-t", SIDEBAR, "#{window_width}"]))

    def cover(self) -> tuple[list[int], list[str]]:
        """Give the sidebar the whole frame, for a dialog. Gives its new size, and the lines that were on the screen."""
        *lines, size = self.tmux.run(
            ["select-pane", "-t", SIDEBAR],
            ["capture-pane", "-pN", "-t", SIDEBAR],
            ["capture-pane", "-p", "-t", TERMINALS],
            _zoom(SIDEBAR),
            _SIZE,
        ).split("\n")
        half = len(lines) // 2
        return _numbers(size), [f"{left}│{right}" for left, right in zip(lines[:half], lines[half:], strict=False)]

    def uncover(self) -> list[int]:
        """Gives the sidebar's new size."""
        return _numbers(
            self.tmux.run(["if", "-F", "-t", SIDEBAR, "#{pane_active}", f"resize-pane -t {SIDEBAR}"], _SIZE)
        )


@contextmanager
def _ended_by_hang_up() -> Iterator[None]:
    """However this is left, no hang-up can interrupt the tidying that follows."""
    signal.signal(signal.SIGHUP, _hang_up)
    try:
        yield
    finally:
        signal.signal(signal.SIGHUP, signal.SIG_IGN)


def _hang_up(*_: object) -> None:
    """A dropped connection, after which to tidy up too. The shell and the kernel may each say so."""
    signal.signal(signal.SIGHUP, signal.SIG_IGN)
    sys.exit(129)


def _numbers(text: str) -> list[int]:
    return [int(each) for each in text.split()]


def _zoom(pane: str) -> Command:
    return ["if", "-F", "#{window_zoomed_flag}", "", f"resize-pane -Z -t {pane}"]
