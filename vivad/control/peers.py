"""Tells an unconfined run that knocks at the owner's socket from the owner. A confined run cannot reach it."""

import psutil
import zmq

from vivad.dispatch.runs import Runs
from vivad.model.execution import Execution
from vivad.viva import Viva


async def unconfined_caller(viva: Viva, frame: zmq.Frame) -> Execution | None:
    runs = [run for run in viva[Runs].live.values() if run.execution.sandbox == "none" and run.process.alive]
    if not runs:
        return None
    pid = str(frame.get("Peer-Address")).rpartition(":")[2]  # uid:gid:pid, where macOS gives no pid
    if not pid.isdigit():
        return None
    try:
        line = [peer := psutil.Process(int(pid)), *peer.parents()]
    except psutil.Error:
        return None
    return next((run.execution for run in runs if run.process.identity.pid in {p.pid for p in line}), None)
