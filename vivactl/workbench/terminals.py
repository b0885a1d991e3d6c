"""The tabs and panes of a folder. Arranging them changes no record, so it goes straight to tmux."""

import os
import sys
from pathlib import Path

from vivactl.client import Refusal
from vivactl.workbench.frame import PYTHON
from vivad.model.home_paths import home_folder
from vivad.model.language import english
from vivad.protocol.tmux import hold, literal, session_name, showing, target, terminals_server

EDITOR = "editor"
# A daemon that started at boot has none of these, or stale ones.
_OWNERS = """PATH SHELL EDITOR VISUAL PAGER LESS BROWSER LANG LANGUAGE LC_ALL LC_CTYPE LC_MESSAGES COLORTERM NO_COLOR
    DISPLAY WAYLAND_DISPLAY XAUTHORITY DBUS_SESSION_BUS_ADDRESS SSH_AUTH_SOCK SSH_CONNECTION VSCODE_IPC_HOOK_CLI"""


def owners_environment() -> dict[str, str]:
    return {name: os.environ[name] for name in _OWNERS.split() if name in os.environ} | {"VIVA_HOME": home_folder()}


def require_terminal(what: str) -> None:
    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        raise Refusal("USAGE", english(f"{what} needs a terminal"), english("Run it in one; over SSH, use `ssh -t`."))


def key_label(key: str) -> str:
    """A key as people write it, from tmux's spelling."""
    return key.replace("C-", "Ctrl-").replace("M-", "Alt-")


class Terminals:
    def __init__(self, home: Path) -> None:
        self.tmux = terminals_server(home, os.environ)

    @property
    def around_us(self) -> bool:
        """Whether this process runs in one of these panes."""
        return os.environ.get("TMUX", "").rsplit(",", 2)[0] in (str(self.tmux.socket), self.tmux.socket.name)

    def do(self, path: str, command: str, *arguments: str, part: str = "") -> str:
        """Run a tmux command on a folder's active pane, or on the tab or pane that `part` names."""
        return self.tmux.run([command, "-t", target(path) + part, *arguments])

    def new_tab(self, path: str) -> None:
        self.do(path, "new-window", "-c", literal(path))

    def split(self, path: str, direction: str) -> None:
        cwd = self.do(path, "display-message", "-p", "#{?@shows,,#{pane_current_path}}")
        self.do(path, "split-window", direction, "-c", literal(cwd if os.path.isdir(cwd) else path))

    def rename(self, path: str, name: str) -> None:
        self.do(path, "rename-window", "--", literal(name))
        self.do(path, "set-option", "-w", "@named", "1")

    def reveal(self, subject: str) -> str | None:
        """Bring the pane that shows something to the front of its folder's tabs, and give its id."""
        if pane := self.tmux.pane_showing(subject):
            self.tmux.run(["select-window", "-t", pane], ["select-pane", "-t", pane])
        return pane

    def view(self, path: str, name: str, subject: str, arguments: list[str]) -> None:
        """Show what `vivactl` prints in a tab, or afresh in the pane that already shows the same subject."""
        start = _vivactl(arguments, f"; {hold()}")
        if pane := self.reveal(subject):
            self.tmux.run(["respawn-pane", "-k", "-t", pane, *start])
        else:
            self._add(path, name, subject, start)

    def edit(self, path: str, arguments: list[str]) -> None:
        """An editor that is open is never started afresh. One with a window of its own leaves no tab behind."""
        if not self.reveal(subject := f"{EDITOR} {session_name(path)}"):
            self._add(path, EDITOR, subject, _vivactl(["open", *arguments], f" || {{ {hold()}; }}"))

    def _add(self, path: str, name: str, subject: str, start: list[str]) -> None:
        self.tmux.run(["new-window", "-t", target(path), "-n", literal(name), *start], showing(target(path), subject))

    def close(self, path: str) -> None:
        self.tmux.attempt(["kill-session", "-t", target(path)])


def _vivactl(arguments: list[str], afterwards: str) -> list[str]:
    """It starts outside the worktree, where an editor might load settings that an agent wrote."""
    return ["-c", "/", "/bin/sh", "-c", f'trap : INT; "$@"{afterwards}', "sh", *PYTHON, "vivactl", *arguments]
