"""Interactive executions: what follows their start in a terminal."""

import asyncio
import time
from collections.abc import Iterable
from contextlib import suppress
from functools import partial
from pathlib import Path

from viva_supervisor import Ending
from viva_supervisor.claim import read_claim
from vivad.agents.outcome import Outcome
from vivad.model.errors import VivaError
from vivad.model.execution import Execution
from vivad.model.home import Home
from vivad.model.language import english
from vivad.protocol.events import ExecutionAnswered
from vivad.runs.run import Run
from vivad.runs.runs import Runs
from vivad.store.store import Store
from vivad.system.component import component
from vivad.terminals.cli_sessions import sessions_of
from vivad.terminals.layout import silent_runs
from vivad.terminals.queries import alive_since
from vivad.terminals.runner import SCREEN
from vivad.terminals.terminal_sessions import TerminalSessions

LONGEST_TYPED = 12_000  # tmux takes no longer command
_LOOKS_FOR_HOOK = 25  # at a dead pane, before its hook is taken to be lost


@component
class Interactive:
    store: Store
    home: Home
    runs: Runs
    terminals: TerminalSessions

    def end_if_stranded(self, run: Run) -> None:
        """A launcher waits for its environment, which died with the daemon that was about to hand it over."""
        if run.adopted and run.execution.options.interactive and run.process.alive:
            claim = read_claim(run.execution.folder)
            if claim and claim.copier is None:
                stop = partial(self.runs.stop, run, detail=english("The daemon ended before its CLI had started."))
                self.store.persist_soon(stop)

    async def type_in(self, execution: Execution, text: str) -> None:
        """As if the owner had pasted it there and pressed Enter."""
        await asyncio.to_thread(
            self._paste, execution.id, "".join(c for c in text if c.isprintable() or c in "\n\t\u3000")
        )

    def count_as_answered(self, execution: Execution) -> None:
        """In the open transaction."""
        if execution.question and not execution.settled:
            self.runs.update(
                execution, question=None, attention=[each for each in execution.attention if each != "question"]
            )
            self.store.journal.append(ExecutionAnswered(), execution)
            self.store.notices.clear(execution.id)

    async def end_idle(self, task_ids: Iterable[str]) -> None:
        """Work is delivered as a run left it, once checked. So a CLI that only waits is ended, which is no failure."""
        runs = [run for id in task_ids for run in self.runs.of_task(id)]
        if not runs or not all(run.execution.options.interactive and not run.execution.question for run in runs):
            return
        silent = await asyncio.to_thread(silent_runs, self.terminals.tmux)
        if all(run.execution.id in silent for run in runs):
            detail = english("It was idle, and was ended to deliver its work. `vivactl attach` reopens its session.")
            with self.store.transaction():
                for run in runs:
                    self.runs.stop(run, detail=detail, lingered=True)
            await self.store.until(lambda: not any(run.execution.id in self.runs.live for run in runs))

    def _paste(self, id: str, text: str) -> None:
        tmux = self.terminals.tmux
        if len(text.encode()) > LONGEST_TYPED:
            hint = f"Attach it as a file, or send it with `vivactl continue {id} --now`."
            raise VivaError("TOO_LARGE", f"{LONGEST_TYPED} bytes at most can be typed into a terminal", hint)
        if (pane := tmux.pane_showing(id)) is None:
            raise VivaError("UNAVAILABLE", f"the terminal of {id} is gone", f"Try `vivactl continue {id} --now`.")
        tmux.run(
            ["copy-mode", "-q", "-t", pane],
            ["set-buffer", "-b", id, "--", text],
            ["paste-buffer", "-dp", "-b", id, "-t", pane],
        )
        time.sleep(0.3)  # A CLI takes an Enter that comes with a paste for a part of it.
        tmux.run(["send-keys", "-t", pane, "Enter"])

    async def keep_screen(self, run: Run) -> None:
        if run.execution.options.interactive:
            await asyncio.to_thread(self._write_log, run.execution.id, Path(run.execution.output_path))

    def _write_log(self, id: str, log: Path) -> None:
        """What the terminal showed, with its scrollback, is the run's log. A pane that was closed leaves none."""
        tmux = self.terminals.tmux
        pane, deadline, dead = tmux.pane_showing(id), time.monotonic() + 10, 0
        unsaved = ["display-message", "-p", "-t", pane or "", "#{?@saved,,#{?pane_dead,dead,not yet}}"]
        while pane and (state := tmux.attempt(unsaved)) and time.monotonic() < deadline:
            tmux.attempt(["run-shell", "-b", "true"])  # any child's exit makes tmux look for those that it missed
            if state == "dead" and (dead := dead + 1) == _LOOKS_FOR_HOOK:
                tmux.attempt(["set-hook", "-R", "-p", "-t", pane, "pane-died"])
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
        overlapping = alive_since(self.store, execution.started_at)
        others = [each for each in overlapping if each.id != execution.id and _seat(each) == _seat(execution)]
        found = [session for session in found if session not in {each.session_id for each in others}]
        if found and (len(found) == 1 or not others):
            outcome.session_id = found[0]
        elif execution.resumed and execution.continues:
            outcome.session_id = executions.get(execution.continues).session_id


def _seat(execution: Execution) -> tuple[str, str, str]:
    return execution.member_id, execution.tool, execution.work_location.path
