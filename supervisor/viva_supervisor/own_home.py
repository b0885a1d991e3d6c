"""A job's own home. On Linux it is a private folder in the place of the owner's; Seatbelt needs another path."""

import os
import shlex
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

SCRIPT = ".viva-home"  # in the job's temporary folder


class OwnHome(NamedTuple):
    path: Path  # the owner's, which a rule makes private
    files: Mapping[str, str]  # what it starts with: texts by their path in it


def write_script(temporary: str, files: Mapping[str, str]) -> None:
    """The sandbox's first shell writes the files with its builtins, which costs neither a mount nor a process."""
    lines = (f"printf %s {shlex.quote(text)} >{shlex.quote(path)}\n" for path, text in files.items())
    with open(f"{temporary}/{SCRIPT}", "wb") as script:
        script.write(os.fsencode("".join(lines)))


def make_folder(temporary: str, home: OwnHome, shown: Iterable[Path]) -> Path:
    """A home with the files, and with a link to each thing that is shown of the owner's."""
    folder = Path(temporary, "home")
    folder.mkdir(exist_ok=True)
    for name, text in home.files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(os.fsencode(text))
    for path in sorted(path for path in shown if home.path in path.parents and os.path.exists(path)):
        link = folder / path.relative_to(home.path)
        if not os.path.lexists(link):  # as it does below a link to an outer folder
            link.parent.mkdir(parents=True, exist_ok=True)
            link.symlink_to(path)
    return folder
