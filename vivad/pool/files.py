"""The small records that the pool keeps in files, on either side."""

from pathlib import Path
from typing import TypeVar

import msgspec

T = TypeVar("T")
JOINED = "pool.json"  # among the guests: the id of their pool, and this machine's name in it


def load(path: Path, kind: type[T]) -> T | None:
    try:
        return msgspec.json.decode(path.read_bytes(), type=kind)
    except FileNotFoundError:
        return None
