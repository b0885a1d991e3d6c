"""Takes over from the last daemon. Recovery only reads: it may change a status, and never starts a process."""

import os
import re
import shutil
import sqlite3
from functools import partial

from viva_supervisor import Identity, Supervisor, boot_id
from viva_supervisor.claim import read_claim
from vivad.model.execution import Dispatch, Execution
from vivad.model.home import Home
from vivad.model.record import stamp
from vivad.runs.ending import Endings
from vivad.runs.queue import Queue
from vivad.runs.runs import Run, Runs
from vivad.store.store import Store
from vivad.system.background import Background
from vivad.system.component import component

_UNKNOWN = "The machine went down while it was being launched, so nothing tells whether it ran."


@component
class Recovery:
    store: Store
    home: Home
    background: Background
    supervisor: Supervisor
    endings: Endings
    queue: Queue
    runs: Runs

    def recover(self) -> None:
        unsettled = self.store[Execution].where("NOT settled")
        with self.store.transaction():
            for execution in unsettled:
                identity = Identity(execution.pid or 0, execution.pid_start or "", execution.boot_id)
                process = self.supervisor.adopt(execution.folder, identity)
                assert process, "a known identity is always adopted"
                if process.alive:
                    self.runs.count_wait(execution)
                    self.store.journal.append("execution.adopted", execution, pid=execution.pid)
                self.store.after_commit(partial(self.runs.watch, Run(execution, process, adopted=True)))
            for dispatch in self.store[Dispatch].where("launching IS NOT NULL"):
                self._settle_launch(dispatch)
        self.queue.load()
        # The names are taken before the queue moves, so that no launch of this daemon's is among them.
        self.background.spawn(self.store.read_aside(partial(_remove_unlaunched, self.home, os.listdir(self.home.runs))))

    def _settle_launch(self, dispatch: Dispatch) -> None:
        """The last daemon died between deciding to launch and recording a pid."""
        execution = dispatch.launching
        assert execution
        folder = execution.folder
        if process := self.supervisor.adopt(folder, None) if folder.exists() else None:
            self.runs.begin(execution, process, adopted=True)
        elif execution.boot_id == boot_id():  # It never started, and now cannot, so it is still just queued.
            self.store[Dispatch].update(dispatch, launching=None)
            self.store.after_commit(partial(shutil.rmtree, folder, True))
        else:  # A claim may have been lost with the power, so starting it again could repeat it.
            execution.status, execution.finished_at, execution.detail = "unknown", stamp(), _UNKNOWN
            self.runs.record(execution)
            self.endings.settle(execution)


def _remove_unlaunched(home: Home, names: list[str], db: sqlite3.Connection) -> None:
    """A crash may leave the folder of a launch that was only prepared, with a CLI's login in it."""
    strays = [name for name in names if not db.execute("SELECT 1 FROM executions WHERE id = ?", [name]).fetchone()]
    for folder in (home.runs / name for name in strays):
        # One with a claim did run: after a restore from a backup, its folder is the only record of that.
        if re.fullmatch(r"x[2-9a-z]{6}", folder.name) and read_claim(folder) is None:
            shutil.rmtree(folder, ignore_errors=True)
