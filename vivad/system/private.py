"""Small files that may hold secrets. They stay out of the database, which gets exported."""

import json
import os
import tempfile
from collections.abc import Mapping
from pathlib import Path

import msgspec

from vivad.model.errors import VivaError


def read_private(path: Path, hint: str) -> dict[str, str]:
    try:
        return msgspec.convert(json.loads(path.read_bytes()), dict[str, str])
    except FileNotFoundError:
        return {}
    except (ValueError, msgspec.ValidationError) as error:
        raise VivaError("UNAVAILABLE", f"{path} is damaged: {error}", hint) from None


def write_private(path: Path, values: Mapping[str, object]) -> None:
    replace_privately(path, json.dumps(values, indent=2).encode())


def replace_privately(path: Path, content: bytes) -> None:
    """Whole or not at all, and for the owner's eyes from the start."""
    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        draft = Path(folder, path.name)
        draft.touch(0o600)
        with draft.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
