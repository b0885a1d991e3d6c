"""Most Macs ignore case and Unicode form in names, and `resolve` keeps what was typed."""

import os
import unicodedata
from contextlib import suppress
from pathlib import Path


def as_stored(path: Path) -> Path:
    """A resolved path as its folders list it, so that ~/shop and ~/Shop are one."""
    stored = Path(path.anchor)
    for name in path.parts[1:]:
        with suppress(OSError):
            # Only where another spelling also leads somewhere, since listing a folder can be slow.
            if not name.isascii() or os.path.lexists(stored / name.swapcase()):
                names = os.listdir(stored)
                name = name if name in names else next((n for n in names if _folded(n) == _folded(name)), name)
        stored /= name
    return stored


def _folded(name: str) -> str:
    return unicodedata.normalize("NFD", name).casefold()
