"""What `vivactl` needs done while no daemon runs, in its own environment. The answer is JSON."""

import asyncio
import json
import os
import sys
from contextlib import suppress
from pathlib import Path

import msgspec

from viva_supervisor import sandbox_problem
from viva_supervisor.platform import NATIVE
from vivad.agents.catalog.files import Catalogs
from vivad.maintenance import environment
from vivad.maintenance.checks import examine, sandbox_finding
from vivad.model.errors import VivaError
from vivad.model.home import Home, current_home
from vivad.model.record import stamp
from vivad.model.settings import MIN_FREE
from vivad.protocol.command import reply_from
from vivad.protocol.setup import ListedBackup, RestoredBackup
from vivad.store.backups import Backups


def _listed(backup: Path) -> ListedBackup:
    status = backup.stat()
    return ListedBackup(str(backup), backup.name, stamp(status.st_mtime), status.st_size)


def _restore(home: Home, name: str) -> RestoredBackup:
    candidates = [home.backups / name, Path(name).absolute()] if name else Backups(home).default()
    if (backup := next(filter(Path.is_file, candidates), None)) is None:
        raise VivaError("NOT_FOUND", f"there is no backup {name or f'in {home.backups}'}", "See `vivactl backup list`.")
    home.create()
    home.lock()
    return reply_from(RestoredBackup, _listed(backup), replaced=str(Backups(home).restore(backup)))


def _do(job: str, name: str = "") -> object:
    home, shell = current_home(), dict(os.environ)
    if job == "backups":
        return list(map(_listed, Backups(home).all()))
    if job == "restore":
        return _restore(home, name)
    catalogs = Catalogs(home.config)
    if job == "check":
        with suppress(VivaError):  # one of the findings
            environment.adopt_saved(home)
        sandbox = sandbox_finding(NATIVE.sandbox, asyncio.run(sandbox_problem()))
        return asyncio.run(examine(home, catalogs, os.environ, shell, [], MIN_FREE.default, sandbox))
    home.create()
    if job == "save-keys":
        with suppress(VivaError):  # the start that follows reports a damaged file
            environment.save(home, environment.saved(home) | environment.keys_in(shell, catalogs.current()))
        return None
    return environment.save(home, environment.worth_saving(shell, catalogs.current()))


try:
    sys.stdout.buffer.write(msgspec.json.encode(_do(*sys.argv[1:])))
except VivaError as error:
    print(json.dumps([error.code, error.message, error.hint]))
    sys.exit(1)
