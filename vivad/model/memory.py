"""Sizes of memory, and whether a machine has room for another run."""

import re
from collections.abc import Iterable

from vivad.model.errors import VivaError

_SIZE = re.compile(r"\s*(\d{1,9}(?:\.\d+)?)\s*(%|[kmgt](?:i?b)?)\s*", re.IGNORECASE)
AGENT_GUESS = 300 << 20  # for an agent CLI in a repository that has had no run


def parse_size(text: str, whole: int = 100) -> int:
    """The bytes in `512M`, `2GiB` or, of `whole`, `50%`. Units are powers of 1,024."""
    if not (size := _SIZE.fullmatch(text)) or not float(size[1]):
        raise VivaError("INVALID", f"{text!r:.80} is not a size", "Write it as 512M, 4G or 50%.")
    unit = size[2][0].lower()
    return int(float(size[1]) * (whole / 100 if unit == "%" else 1024 ** (1 + "kmgt".index(unit))))


def format_size(size: int) -> str:
    return f"{size / 2**30:.1f} GiB" if size >= 2**30 else f"{max(size, 0) >> 20} MiB"


def room_left(available: int, reserve: int, active: Iterable[tuple[int, int]]) -> int:
    """`active` has what each run is expected to take, and what it takes now. They may yet grow into the rest."""
    return available - reserve - sum(max(expected - used, 0) for expected, used in active)
