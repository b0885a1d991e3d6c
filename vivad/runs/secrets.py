"""The secrets that only a run brings: its login's tokens and what it was passed.

Viva keeps them in memory alone, and tokens rotate, so a later daemon could not mask them. So they are learnt again
when a run is adopted, and struck from its log when it ends.
"""

import asyncio
import os
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from vivad.agents.catalog.files import Catalogs
from vivad.agents.catalog.records import Engine, Worker
from vivad.agents.outcome import Outcome
from vivad.agents.workers.keys import MIN_SECRET_LENGTH
from vivad.agents.workers.owner import saved_secrets
from vivad.model.redaction import MASK, forms_of
from vivad.runner.runner import Ending
from vivad.runs.run import Run
from vivad.sandbox.passed import PassedValues
from vivad.store.store import Store
from vivad.system.component import component

CHUNK = 1 << 20
SMALL = 1 << 14  # bytes that take less time to search than a thread takes to start


@component
class RunSecrets:
    store: Store
    environ: dict[str, str]
    catalogs: Catalogs
    passed_values: PassedValues

    def relearn(self, run: Run) -> None:
        if run.adopted:
            self.passed_values.read(run.execution.spec.passed)
            if fitting := self._fitting(run):
                self.store.secrets.keep(saved_secrets(*fitting, self.environ))

    async def learn_refreshed(self, run: Run) -> None:
        if fitting := self._fitting(run):  # the CLI may have refreshed its token
            self.store.secrets.keep(await asyncio.to_thread(saved_secrets, *fitting, self.environ))

    async def strike_from_log(self, run: Run, outcome: Outcome, ending: Ending) -> None:
        log, secrets = Path(run.execution.output_path), tuple(self.store.secrets)
        size = log.stat().st_size if secrets and log.exists() else 0
        if size > SMALL:
            await asyncio.to_thread(strike_out, log, secrets)
        elif size:
            strike_out(log, secrets)

    def _fitting(self, run: Run) -> tuple[Worker, Engine] | None:
        catalog = self.catalogs.current()
        engine, worker = catalog.engines.get(run.execution.engine.id), catalog.workers.get(run.execution.tool)
        return (worker, engine) if engine and worker and worker.folders else None


def forms_to_strike(secrets: Collection[str]) -> list[bytes]:
    forms = {form.encode(errors="replace") for secret in secrets for form in forms_of(secret)}
    return sorted((form for form in forms if len(form) >= MIN_SECRET_LENGTH), key=len, reverse=True)


def without(forms: list[bytes], data: bytes) -> bytes:
    """Of the same length."""
    for form in [form for form in forms if form in data]:
        data = data.replace(form, (MASK if len(form) >= len(MASK) else "").encode().ljust(len(form), b"*"))
    return data


def strike_out(log: Path, secrets: Collection[str]) -> None:
    """Overwrite them in place, at the same length, so that the offsets of whoever is reading stay right."""
    targets = forms_to_strike(secrets)
    overlap = max(map(len, targets), default=0)
    with suppress(OSError), log.open("r+b", buffering=0) as file:  # a full disk must not cost the run its outcome
        before = os.fstat(file.fileno())
        for offset in range(0, before.st_size, CHUNK):
            data = os.pread(file.fileno(), CHUNK + overlap, offset)
            if (struck := without(targets, data)) is not data:
                os.pwrite(file.fileno(), struck, offset)
                os.utime(log, ns=(before.st_atime_ns, before.st_mtime_ns))  # reset times count from it
