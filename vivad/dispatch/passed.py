"""The values of `--pass-env`. They may be secrets, so they wait in private files and never in the database."""

import os
import re
import shutil
from collections.abc import Mapping

import msgspec

from vivad.model.errors import VivaError
from vivad.model.record import random_id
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
    with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
        file.write(msgspec.json.encode({name: known[name] for name in names}))
        file.flush()
        os.fsync(file.fileno())
    return f"{holder}/{path.name}"


def read_passed(viva: Viva, name: str | None) -> dict[str, str]:
    if name is None or not (viva.home.passed / name).exists():
        return {}
    values = msgspec.json.decode((viva.home.passed / name).read_bytes(), type=dict[str, str])
    viva.keep_secret([value for variable, value in values.items() if _SECRET_NAME.search(variable) and len(value) >= 8])
    return values


def drop_passed(viva: Viva, holder: str) -> None:
    shutil.rmtree(viva.home.passed / holder, ignore_errors=True)
