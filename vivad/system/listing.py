"""Lists folders whose parts come and go meanwhile. `Path.glob` of Python 3.11 raises when one has just gone."""

import glob
import os
from collections.abc import Iterator
from pathlib import Path


def matching(folder: Path, pattern: str) -> list[Path]:
    """Hidden names match too. `**` is no more than `*`: see `files_below`."""
    return [folder / name for name in glob.iglob(pattern, root_dir=folder, include_hidden=True)]


def files_below(folder: Path, ending: str | tuple[str, ...] = "") -> Iterator[Path]:
    """At any depth, and through no link to a folder."""
    return (Path(parent, name) for parent, _, names in os.walk(folder) for name in names if name.endswith(ending))
