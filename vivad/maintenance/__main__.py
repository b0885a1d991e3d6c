"""What `vivactl` needs done while no daemon runs, in its own environment. The answer is JSON."""

import asyncio
import os
import sys
from contextlib import suppress

import msgspec

from vivad.agents.catalog.files import Catalogs
from vivad.maintenance import environment
from vivad.maintenance.checks import examine
from vivad.model.errors import VivaError
from vivad.model.home import current_home
from vivad.model.settings import MIN_FREE


def _do(job: str) -> object:
    home, shell = current_home(), dict(os.environ)
    catalogs = Catalogs(home.config)
    if job == "check":
        with suppress(VivaError):  # one of the findings
            environment.adopt_saved(home)
        return asyncio.run(examine(home, catalogs, os.environ, shell, [], MIN_FREE.default))
    home.create()
    if job == "save-keys":
        with suppress(VivaError):  # the start that follows reports a damaged file
            environment.save(home, environment.saved(home) | environment.keys_in(shell, catalogs.current()))
        return None
    return environment.save(home, environment.worth_saving(shell, catalogs.current()))


sys.stdout.buffer.write(msgspec.json.encode(_do(sys.argv[1])))
