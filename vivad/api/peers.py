"""Tells an unconfined run that calls at the owner's socket from the owner. A confined run cannot reach it."""

from itertools import count

import psutil

from viva_supervisor import is_marked
from vivad.api.call import Caller, Owner, RunCaller
from vivad.api.gate import JOURNALLED_REFUSALS
from vivad.model.grant import forbidden
from vivad.protocol.events import AuthorityRefused
from vivad.runs.runs import Runs
from vivad.store.store import Store
from vivad.system.component import component

_refusals = count()


@component
class Peers:
    store: Store
    runs: Runs

    async def caller_of(self, pid: int | None) -> Caller:
        """A caller that may be a run, but cannot be told to be a particular one, is refused."""
        runs = [run for run in self.runs.live.values() if run.execution.sandbox == "none" and not run.execution.machine]
        if pid:
            for run in runs:
                if run.process.includes(pid) or (run.check and run.check.includes(pid)):
                    return RunCaller(run.execution)
            if is_marked(pid):
                raise self._refused(f"process {pid} was started by a run, so it cannot act as the owner")
        # Asked last: a sender that has gone meanwhile showed no mark above.
        if runs and not (pid and psutil.pid_exists(pid)):
            raise self._refused("the sender of this request is gone or out of sight, and may be an unconfined run")
        return Owner()

    def _refused(self, reason: str) -> Exception:
        if next(_refusals) < JOURNALLED_REFUSALS:
            with self.store.transaction():
                self.store.journal.append(AuthorityRefused(reason=reason, attempted={"socket": "the owner's"}))
        return forbidden(
            reason, "Inside a run, use the `vivactl` on its PATH. As the owner, use a terminal of your own."
        )
