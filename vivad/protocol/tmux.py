"""Talking to one of Viva's tmux servers. The daemon and the workbench share this module.

Terminals live in a server at `terminals/tmux.sock` in the home, with a session for each folder. Each workbench adds a
throwaway server as its frame. tmux's hooks tell the daemon when to save a layout.
"""

import hashlib
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from vivad.model.errors import VivaError
from vivad.model.language import tr
from vivad.protocol.address import SOCKET_PATH_LIMIT

Command = Sequence[str]
OLDEST = (3, 3)  # before it, a program in a pane could send escape sequences past tmux to the terminal around it


def hold() -> str:
    """Shell code that keeps a pane's last screen in sight.

    tmux's own way is a dead pane, but up to 3.4 a change of focus or a paste in one crashes the server, and with it
    every agent.
    """
    words = tr("ended; Enter closes this pane")
    return rf"stty -echo; printf '\n\033[0;2m── {words} ──\033[0m'; read -r _"


class Tmux:
    def __init__(self, home: Path, name: str, config: Path, environ: Mapping[str, str]) -> None:
        self.folder = home / "terminals"
        self.socket = self.folder / f"{name}.sock"
        self._config = config
        # Without these, tmux would take the pane that we were started in for the default target.
        self.environ = {name: value for name, value in environ.items() if name not in ("TMUX", "TMUX_PANE")}

    def argv(self, *commands: Command) -> list[str]:
        """To be run in `folder`: a socket whose whole path is too long is named from there."""
        socket = str(self.socket) if len(os.fsencode(self.socket)) <= SOCKET_PATH_LIMIT else self.socket.name
        words = [word for command in commands for word in (";", *map(_word, command))]
        return [self._program(), "-u", "-f", str(self._config), "-S", socket, *words[1:]]

    def run(self, *commands: Command) -> str:
        """Blocks. The commands run in order, with nothing in between, up to the first that fails."""
        self.folder.mkdir(exist_ok=True)
        try:
            done = subprocess.run(
                self.argv(*commands),
                cwd=self.folder,
                env=self.environ,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                timeout=20,
            )
        except subprocess.TimeoutExpired:
            raise VivaError("UNAVAILABLE", "tmux does not answer", f"Look at the server on {self.socket}.") from None
        if done.returncode:
            problem = done.stderr.decode(errors="replace").strip()
            raise VivaError("UNAVAILABLE", f"tmux: {problem}", "Try again, perhaps in a larger window.")
        return done.stdout.decode(errors="replace").removesuffix("\n")

    def attempt(self, *commands: Command) -> str | None:
        """None if the server, or the target, is not there."""
        try:
            return self.run(*commands)
        except VivaError:
            return None

    def has_session(self, path: str) -> bool:
        return self.attempt(["has-session", "-t", target(path)]) is not None

    def pane_showing(self, subject: str) -> str | None:
        """The pane that `showing` has marked. An execution's terminal and its log both bear its id."""
        listing = self.attempt(["list-panes", "-a", "-F", "#{@shows} #{pane_id}"]) or ""
        return dict(line.rsplit(" ", 1) for line in listing.splitlines()).get(subject)

    def require(self) -> None:
        said = subprocess.run([self._program(), "-V"], capture_output=True, text=True).stdout.strip()
        version = re.search(r"^tmux (\d+)\.(\d+)", said)
        if version and tuple(map(int, version.groups())) < OLDEST:
            raise _needed(f"{said} is too old")

    def _program(self) -> str:
        if program := shutil.which("tmux", path=self.environ.get("PATH")):
            return program
        raise _needed("tmux is not installed")


def terminals_server(home: Path, environ: Mapping[str, str]) -> Tmux:
    return Tmux(home, "tmux", Path(__file__).with_name("tmux.conf"), environ)


def session_name(path: str) -> str:
    """The name of the tmux session that holds a folder's tabs."""
    return "d" + hashlib.sha256(os.fsencode(path)).hexdigest()[:12]


def target(path: str) -> str:
    """The active pane of a folder's active tab."""
    return f"={session_name(path)}:"


def showing(pane: str, subject: str) -> Command:
    """Mark a new pane. No program in a confined pane can change the mark."""
    return ["set-option", "-p", "-t", pane, "@shows", subject]


def literal(text: str) -> str:
    """For where tmux expands formats, which can run commands: names and folders. It never touches `#[`."""
    return re.sub(r"#+\[?", lambda run: run[0] if run[0].endswith("[") else run[0] * 2, text)


def unfit_terminal(said: bytes) -> VivaError:
    """For a client that could not take over its terminal, as over SSH from one that this machine does not know."""
    hint = "If this machine does not know your terminal, put `TERM=xterm-256color` before the command."
    return VivaError("UNAVAILABLE", f"tmux: {said.decode(errors='replace').strip()}", hint)


def _word(text: str) -> str:
    return text[:-1] + "\\;" if text.endswith(";") else text


def _needed(cause: str) -> VivaError:
    how = "`brew install tmux`" if sys.platform == "darwin" else "`sudo apt install tmux` or `sudo dnf install tmux`"
    message = f"{cause}: terminals need tmux {OLDEST[0]}.{OLDEST[1]} or later"
    return VivaError("UNAVAILABLE", message, f"Get it with {how}.")
