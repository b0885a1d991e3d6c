"""Runs in a terminal: the same launcher as for any run on this machine, started in a pane and adopted."""

import asyncio
import shlex
from pathlib import Path

from viva_supervisor import Job, launcher_argv
from vivad.model.errors import VivaError
from vivad.model.language import speaking
from vivad.protocol.tmux import Command, hold, literal, showing, target
from vivad.runner.local import LocalRunner, begun
from vivad.runner.runner import Begun, Launch, Start
from vivad.store.language import OwnersLanguage
from vivad.system.component import component
from vivad.terminals.terminal_sessions import TerminalSessions

CLAIM_SECONDS = 30
SCREEN = "screen"


@component
class TerminalRunner(LocalRunner):
    terminals: TerminalSessions
    language: OwnersLanguage

    starts_at_once = False

    async def prepare(self, launch: Launch) -> Start:
        await asyncio.to_thread(self.terminals.tmux.require)
        return await super().prepare(launch)

    async def _start(self, launch: Launch, job: Job) -> Begun:
        execution, argv = launch.execution, launcher_argv(job, interactive=True)
        path, name = execution.work_location.path, self.store.member_name(execution.member_id)
        pane = target(path)
        marks: list[Command] = [showing(pane, execution.id), ["set-option", "-p", "-t", pane, "@agent", "1"]]
        with speaking(self.language.current):
            marks += _at_its_end(pane, job.folder / SCREEN)
        await self.terminals.add_tab(path, name, argv, marks)
        process = await self.supervisor.await_claim(job.folder, CLAIM_SECONDS, job.env)
        if process is None:
            raise VivaError("UNAVAILABLE", "its terminal did not start", "Look at its tab in `vivactl ui`.")
        if execution.continues:
            await asyncio.to_thread(self._take_place, execution.id, execution.continues)
        return begun(process)

    def _take_place(self, new: str, earlier: str) -> None:
        """A continuation moves into the pane that showed the earlier run, so that the layout holds."""
        tmux = self.terminals.tmux
        pane, old = tmux.pane_showing(new), tmux.pane_showing(earlier)
        if pane and old:
            tmux.attempt(
                ["swap-pane", "-s", pane, "-t", old],
                ["kill-pane", "-t", old],
                ["select-window", "-t", pane],
                ["select-pane", "-t", pane],
            )


def _at_its_end(pane: str, screen: Path) -> list[Command]:
    """tmux itself saves the last screen and shows it again, on a new terminal that the run has never touched."""
    buffer = screen.parent.name
    steps = [
        ["capture-pane", "-J", "-S", "-", "-b", buffer],
        ["respawn-pane", "/bin/sh", "-c", "read -r _"],  # saving takes a moment, and a dead pane must not last one
        ["set-option", "-p", "remain-on-exit", "off"],
        ["pipe-pane"],
        ["save-buffer", "-b", buffer, literal(str(screen))],
        ["delete-buffer", "-b", buffer],
        ["clear-history"],
        ["respawn-pane", "-k", "/bin/sh", "-c", f'printf "%s\\n" "$(cat "$0")"; {hold()}', str(screen)],
        ["set-option", "-p", "@saved", "1"],
    ]
    return [
        # tmux up to 3.4 can lose the signal of an exit while it closes a terminal, and then never runs the hook.
        # This holds the terminal open, so that the signal comes first.
        ["pipe-pane", "-t", pane, "exec cat 3>#{pane_tty} >/dev/null"],
        ["set-option", "-p", "-t", pane, "remain-on-exit", "on"],
        ["set-hook", "-p", "-t", pane, "pane-died", " ; ".join(map(shlex.join, steps))],
    ]
