"""The values of `--pass-env`. They may be secrets, so they wait in private files and never in the database."""

import re
import shutil
from collections.abc import Mapping

from vivad.agents.workers.keys import MIN_SECRET_LENGTH
from vivad.model.errors import VivaError
from vivad.model.record import random_id
from vivad.system.private import read_private, write_private
from vivad.viva import Viva

_SECRET_NAME = re.compile(r"TOKEN|SECRET|PASSW|CREDENTIAL|KEY", re.IGNORECASE)


def keep_passed(viva: Viva, holder: str, names: list[str], given: Mapping[str, str]) -> str | None:
    """Store the values for a task or a schedule, and return the name to read them by."""
    if not names:
        return None
    known = viva.environ | dict(given)
    if missing := [name for name in names if name not in known]:
        raise VivaError("INVALID", f"{missing[0]} is not set, so it cannot be passed", "Export it, then try again.")
    path = viva.home.passed / holder / f"{random_id('')}.json"
    path.parent.mkdir(parents=True, exist_ok=True)
    write_private(path, {name: known[name] for name in names})
    return f"{holder}/{path.name}"


def read_passed(viva: Viva, name: str | None) -> dict[str, str]:
    values = read_private(viva.home.passed / name, "Delete it, and give --pass-env again.") if name else {}
    secrets = (value for variable, value in values.items() if _SECRET_NAME.search(variable))
    viva.keep_secret([value for value in secrets if len(value) >= MIN_SECRET_LENGTH])
    return values


def drop_passed(viva: Viva, holder: str) -> None:
    shutil.rmtree(viva.home.passed / holder, ignore_errors=True)
