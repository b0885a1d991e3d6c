"""Interactive executions: the same launcher as for any run, started in a pane and adopted."""

import asyncio
import shlex
import time
from contextlib import suppress
from functools import partial
from pathlib import Path

from viva_supervisor import Ending, Job, Process, Supervisor, launcher_argv
from viva_supervisor.claim import read_claim
from vivad.agents.outcome import Outcome
from vivad.model.errors import VivaError
from vivad.model.execution import Execution
from vivad.model.home import Home
from vivad.runs.plan import Plan
from vivad.runs.runs import Run, Runs
from vivad.store.store import Store
from vivad.system.component import component
from vivad.terminals.cli_sessions import sessions_of
from vivad.terminals.terminal_sessions import TerminalSessions
from vivad.terminals.tmux import HOLD, Command, literal, showing, target

CLAIM_SECONDS = 30
SCREEN = "screen"


@component
class Interactive:
    store: Store
    home: Home
    supervisor: Supervisor
    runs: Runs
    terminals: TerminalSessions

    async def prepare(self, plan: Plan) -> None:
        if plan.execution.options.interactive:
            await asyncio.to_thread(self.terminals.tmux.require)
            plan.spawn = partial(self._spawn, plan)

    async def _spawn(self, plan: Plan, job: Job) -> Process:
        execution, argv = plan.execution, launcher_argv(job, interactive=True)
        path, name = execution.work_location.path, plan.assignee.member.name
        pane = target(path)
        marks = [showing(pane, execution.id), ["set-option", "-p", "-t", pane, "@agent", "1"]]
        await self.terminals.add_tab(path, name, argv, [*marks, *_at_its_end(pane, job.folder / SCREEN)])
        process = await self.supervisor.await_claim(job.folder, CLAIM_SECONDS, job.env)
        if process is None:
            raise VivaError("UNAVAILABLE", "its terminal did not start", "Look at its tab in `vivactl ui`.")
        if execution.continues:
            await asyncio.to_thread(self._take_place, execution.id, execution.continues)
        return process

    def end_if_stranded(self, run: Run) -> None:
        """A launcher waits for its environment, which died with the daemon that was about to hand it over."""
        if run.adopted and run.execution.options.interactive and run.process.alive:
            claim = read_claim(run.execution.folder)
            if claim and claim.copier is None:
                stop = partial(self.runs.stop, run, detail="The daemon ended before its CLI had started.")
                self.store.persist_soon(stop)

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

    async def keep_screen(self, run: Run) -> None:
        if run.execution.options.interactive:
            await asyncio.to_thread(self._write_log, run.execution.id, Path(run.execution.output_path))

    def _write_log(self, id: str, log: Path) -> None:
        """What the terminal showed, with its scrollback, is the run's log. A pane that was closed leaves none."""
        tmux = self.terminals.tmux
        pane, deadline = tmux.pane_showing(id), time.monotonic() + 10
        unsaved = ["display-message", "-p", "-t", pane or "", "#{?@saved,,not yet}"]
        while pane and tmux.attempt(unsaved) and time.monotonic() < deadline:
            tmux.attempt(["run-shell", "-b", "true"])  # any child's exit makes tmux look for those that it missed
            time.sleep(0.02)
        with suppress(FileNotFoundError):
            lines = log.with_name(SCREEN).read_bytes().split(b"\n")
            log.write_bytes(b"\n".join(line.rstrip() for line in lines).strip(b"\n") + b"\n")

    async def find_session(self, run: Run, outcome: Outcome, ending: Ending) -> None:
        """Where another run of the member shared its folder and its time, only a single candidate is certain."""
        execution, executions = run.execution, self.store[Execution]
        if not execution.options.interactive:
            return
        state = self.home.members / execution.member_id / execution.tool
        found = await asyncio.to_thread(sessions_of, execution, state)
        overlapping = executions.where("NOT settled") + executions.where("finished_at >= ?", execution.started_at)
        others = [each for each in overlapping if each.id != execution.id and _seat(each) == _seat(execution)]
        found = [session for session in found if session not in {each.session_id for each in others}]
        if found and (len(found) == 1 or not others):
            outcome.session_id = found[0]
        elif execution.resumed and execution.continues:
            outcome.session_id = executions.get(execution.continues).session_id


def _at_its_end(pane: str, screen: Path) -> list[Command]:
    """tmux itself saves the last screen and shows it again, on a new terminal that the run has never touched."""
    steps = [
        ["capture-pane", "-J", "-S", "-", "-b", "screen"],
        ["respawn-pane", "/bin/sh", "-c", "read -r _"],  # saving takes a moment, and a dead pane must not last one
        ["set-option", "-p", "remain-on-exit", "off"],
        ["pipe-pane"],
        ["save-buffer", "-b", "screen", literal(str(screen))],
        ["delete-buffer", "-b", "screen"],
        ["clear-history"],
        ["respawn-pane", "-k", "/bin/sh", "-c", f'printf "%s\\n" "$(cat "$0")"; {HOLD}', str(screen)],
        ["set-option", "-p", "@saved", "1"],
    ]
    return [
        # tmux up to 3.4 can lose the signal of an exit while it closes a terminal, and then never runs the hook.
        # This holds the terminal open, so that the signal comes first.
        ["pipe-pane", "-t", pane, "exec cat 3>#{pane_tty} >/dev/null"],
        ["set-option", "-p", "-t", pane, "remain-on-exit", "on"],
        ["set-hook", "-p", "-t", pane, "pane-died", " ; ".join(map(shlex.join, steps))],
    ]


def _seat(execution: Execution) -> tuple[str, str, str]:
    return execution.member_id, execution.tool, execution.work_location.path
