"""Takes over from the last daemon. Recovery only reads: it may change a status, and never starts a process."""

import os
import re
import shutil
import sqlite3
from functools import partial

from vivad.model.execution import Dispatch
from vivad.model.home import Home
from vivad.model.language import english
from vivad.model.life import Abandoned, Postponed
from vivad.model.record import stamp
from vivad.protocol.events import ExecutionAdopted
from vivad.runner.local import has_run
from vivad.runner.runner import RunnerFor
from vivad.runs import queries
from vivad.runs.queue import Queue
from vivad.runs.run import Run
from vivad.runs.runs import Runs
from vivad.runs.transitions import transition
from vivad.store.store import Store
from vivad.system.background import Background
from vivad.system.component import component

_UNKNOWN = english("The machine went down while it was being launched, so nothing tells whether it ran.")


@component
class Recovery:
    store: Store
    home: Home
    background: Background
    runner_for: RunnerFor
    queue: Queue
    runs: Runs

    def recover(self) -> None:
        unsettled = queries.unsettled(self.store)
        with self.store.transaction():
            for execution in unsettled:
                begun = self.runner_for(execution.spec).recover(execution)
                assert begun, "a recorded handle is always found"
                _, process = begun
                if process.alive:
                    self.runs.count_wait(execution)
                    self.store.journal.append(ExecutionAdopted(execution.pid), execution)
                self.store.after_commit(partial(self.runs.watch, Run(execution, process, adopted=True)))
            for dispatch in queries.launching(self.store):
                self._settle_launch(dispatch)
            queries.void_claims(self.store)
        self.queue.load()
        # The names are taken before the queue moves, so that no launch of this daemon's is among them.
        self.background.spawn(self.store.read_aside(partial(_remove_unlaunched, self.home, os.listdir(self.home.runs))))

    def _settle_launch(self, dispatch: Dispatch) -> None:
        """The last daemon died between deciding to launch and recording a handle."""
        execution = dispatch.launching
        assert execution
        runner = self.runner_for(execution.spec)
        if begun := runner.recover(execution):
            self.runs.begin(execution, begun, adopted=True)
        elif execution.handle == runner.unstarted():  # It never started, and now cannot.
            transition(self.store, dispatch, Postponed())  # Loading the queue puts it back.
            self.store.after_commit(partial(shutil.rmtree, execution.folder, True))
        else:  # Starting it again could repeat it.
            self.runs.apply(execution, Abandoned(stamp(), _UNKNOWN))


def _remove_unlaunched(home: Home, names: list[str], db: sqlite3.Connection) -> None:
    """A crash may leave the folder of a launch that was only prepared, with a CLI's login in it."""
    strays = [name for name in names if not queries.is_recorded(db, name)]
    for folder in (home.runs / name for name in strays):
        # One with a claim did run: after a restore from a backup, its folder is the only record of that.
        if re.fullmatch(r"x[2-9a-z]{6}", folder.name) and not has_run(folder):
            shutil.rmtree(folder, ignore_errors=True)
