"""Takes over from the last daemon. Recovery only reads: it may change a status, and never starts a process."""

import shutil
from functools import partial
from pathlib import Path

from viva_supervisor import Identity, boot_id
from vivad.dispatch.ending import Endings
from vivad.dispatch.queue import Queue
from vivad.dispatch.runs import Run, Runs
from vivad.model.execution import Dispatch, Execution
from vivad.model.record import stamp
from vivad.viva import Viva

_UNKNOWN = "The machine went down while it was being launched, so nothing tells whether it ran."


def recover(viva: Viva) -> None:
    unsettled = viva.store[Execution].where("NOT settled")
    with viva.store.transaction():
        for execution in unsettled:
            identity = Identity(execution.pid or 0, execution.pid_start or "", execution.boot_id)
            process = viva.supervisor.adopt(Path(execution.output_path).parent, identity)
            assert process, "a known identity is always adopted"
            if process.alive:
                viva.journal.append("execution.adopted", execution, pid=execution.pid)
            viva.store.after_commit(partial(viva[Runs].watch, Run(execution, process, adopted=True)))
        for dispatch in viva.store[Dispatch].where("launching IS NOT NULL"):
            _settle_launch(viva, dispatch)
    viva[Queue].load()


def _settle_launch(viva: Viva, dispatch: Dispatch) -> None:
    """The last daemon died between deciding to launch and recording a pid."""
    execution = dispatch.launching
    assert execution
    folder = Path(execution.output_path).parent
    if process := viva.supervisor.adopt(folder, None) if folder.exists() else None:
        viva[Runs].begin(execution, process, adopted=True)
    elif execution.boot_id == boot_id():  # It never started, and now cannot, so it is still just queued.
        viva.store[Dispatch].update(dispatch, launching=None)
        viva.store.after_commit(partial(shutil.rmtree, folder, True))
    else:  # A claim may have been lost with the power, so starting it again could repeat it.
        execution.status, execution.finished_at, execution.detail = "unknown", stamp(), _UNKNOWN
        viva[Runs].record(execution)
        viva[Endings].settle(execution)
