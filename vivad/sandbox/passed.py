"""The values of `--pass-env`. They may be secrets, so they wait in private files and never in the database."""

import re
import shutil
from collections.abc import Mapping

from vivad.agents.workers.keys import MIN_SECRET_LENGTH
from vivad.model.errors import VivaError
from vivad.model.home import Home
from vivad.model.record import random_id
from vivad.store.store import Store
from vivad.system.component import component
from vivad.system.private import read_private, write_private

_SECRET_NAME = re.compile(r"TOKEN|SECRET|PASSW|CREDENTIAL|KEY", re.IGNORECASE)


@component
class PassedValues:
    store: Store
    home: Home
    environ: dict[str, str]

    def keep(self, holder: str, names: list[str], given: Mapping[str, str]) -> str | None:
        """Store the values for a task or a schedule, and return the name to read them by."""
        if not names:
            return None
        known = self.environ | dict(given)
        if missing := [name for name in names if name not in known]:
            raise VivaError("INVALID", f"{missing[0]} is not set, so it cannot be passed", "Export it, then try again.")
        path = self.home.passed / holder / f"{random_id('')}.json"
        path.parent.mkdir(parents=True, exist_ok=True)
        write_private(path, {name: known[name] for name in names})
        return f"{holder}/{path.name}"

    def read(self, name: str | None) -> dict[str, str]:
        values = read_private(self.home.passed / name, "Delete it, and give --pass-env again.") if name else {}
        secrets = (value for variable, value in values.items() if _SECRET_NAME.search(variable))
        self.store.secrets.keep([value for value in secrets if len(value) >= MIN_SECRET_LENGTH])
        return values

    def drop(self, holder: str) -> None:
        shutil.rmtree(self.home.passed / holder, ignore_errors=True)
