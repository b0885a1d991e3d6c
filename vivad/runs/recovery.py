"""Takes over from the last daemon. Recovery only reads: it may change a status, and never starts a process."""

import os
import re
import shutil
import sqlite3
from functools import partial

from viva_supervisor import Identity, boot_id
from viva_supervisor.claim import read_claim
from vivad.model.execution import Dispatch, Execution
from vivad.model.home import Home
from vivad.model.record import stamp
from vivad.runs.ending import Endings
from vivad.runs.queue import Queue
from vivad.runs.runs import Run, Runs
from vivad.viva import Viva

_UNKNOWN = "The machine went down while it was being launched, so nothing tells whether it ran."


def recover(viva: Viva) -> None:
    unsettled = viva.store[Execution].where("NOT settled")
    with viva.store.transaction():
        for execution in unsettled:
            identity = Identity(execution.pid or 0, execution.pid_start or "", execution.boot_id)
            process = viva.supervisor.adopt(execution.folder, identity)
            assert process, "a known identity is always adopted"
            if process.alive:
                viva[Runs].count_wait(execution)
                viva.journal.append("execution.adopted", execution, pid=execution.pid)
            viva.store.after_commit(partial(viva[Runs].watch, Run(execution, process, adopted=True)))
        for dispatch in viva.store[Dispatch].where("launching IS NOT NULL"):
            _settle_launch(viva, dispatch)
    viva[Queue].load()
    # The names are taken before the queue moves, so that no launch of this daemon's is among them.
    viva.spawn(viva.read_aside(partial(_remove_unlaunched, viva.home, os.listdir(viva.home.runs))))


def _remove_unlaunched(home: Home, names: list[str], db: sqlite3.Connection) -> None:
    """A crash may leave the folder of a launch that was only prepared, with a CLI's login in it."""
    strays = [name for name in names if not db.execute("SELECT 1 FROM executions WHERE id = ?", [name]).fetchone()]
    for folder in (home.runs / name for name in strays):
        # One with a claim did run: after a restore from a backup, its folder is the only record of that.
        if re.fullmatch(r"x[2-9a-z]{6}", folder.name) and read_claim(folder) is None:
            shutil.rmtree(folder, ignore_errors=True)


def _settle_launch(viva: Viva, dispatch: Dispatch) -> None:
    """The last daemon died between deciding to launch and recording a pid."""
    execution = dispatch.launching
    assert execution
    folder = execution.folder
    if process := viva.supervisor.adopt(folder, None) if folder.exists() else None:
        viva[Runs].begin(execution, process, adopted=True)
    elif execution.boot_id == boot_id():  # It never started, and now cannot, so it is still just queued.
        viva.store[Dispatch].update(dispatch, launching=None)
        viva.store.after_commit(partial(shutil.rmtree, folder, True))
    else:  # A claim may have been lost with the power, so starting it again could repeat it.
        execution.status, execution.finished_at, execution.detail = "unknown", stamp(), _UNKNOWN
        viva[Runs].record(execution)
        viva[Endings].settle(execution)
