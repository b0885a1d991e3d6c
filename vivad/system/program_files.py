"""What must be shown so that a program runs, wherever it is installed.

A rule for a place that is visible anyway costs no mount, so these need not know what is hidden.
"""

import os
import shutil
import site
import sys
from collections.abc import Iterable, Iterator
from functools import cache, lru_cache
from importlib.util import find_spec
from pathlib import Path

from viva_supervisor.rules import Rule

_BESIDE_BIN = ("lib", "lib64", "libexec", "include", "pyvenv.cfg")
_HARMLESS = ("share", "BUILD", "CACHEDIR.TAG", ".gitignore", ".lock")


def program_rules(command: Path, path: str) -> list[Rule]:
    """For a worker's command, and the PATH that it will have."""
    try:
        status = os.stat(command)
    except OSError:
        return list(_program_rules(command, path, None))
    return list(_program_rules(command, path, (status.st_ino, status.st_ctime_ns)))


def own_rules() -> list[Rule]:
    """For `vivactl`: this Python, its packages, and Viva's own, which an editable install keeps elsewhere."""
    return list(_own_rules())


@lru_cache(maxsize=64)
def _program_rules(command: Path, path: str, _version: tuple[int, int] | None) -> list[Rule]:
    folders = [Path(folder) for folder in path.split(os.pathsep) if os.path.isabs(folder)]
    return shown([*_needed_by(command, path), *(part for folder in folders for part in installation(folder))])


@cache
def _own_rules() -> list[Rule]:
    specs = filter(None, map(find_spec, ("vivactl", "vivad", "viva_supervisor")))
    packages = [Path(spec.origin).parent for spec in specs if spec.origin]
    libraries = [Path(folder) for folder in (*site.getsitepackages(), site.getusersitepackages()) if folder in sys.path]
    return shown([*_needed_by(Path(sys.executable), os.defpath), *libraries, *packages])


def _needed_by(program: Path, path: str, depth: int = 0) -> Iterator[Path]:
    if depth > 4 or not os.path.isfile(program):
        return
    yield program
    yield from installation(program.parent)
    yield from installation(program.resolve().parent)
    if interpreter := _interpreter(program, path):
        yield from _needed_by(interpreter, path, depth + 1)


def installation(folder: Path) -> Iterator[Path]:
    """A folder of programs, and what they load. Never all that is beside `bin`: ~/.cargo and ~/.docker hold tokens."""
    yield folder
    yield from (parent for parent in folder.parents if parent.name == "node_modules")
    if folder.name != "bin":
        return
    yield from (folder.parent / name for name in _BESIDE_BIN)
    if _holds_only_programs(folder.parent):  # which then takes one mount
        yield folder.parent
    # A virtual environment made with copies has no link to the Python whose library it uses.
    for line in _head(folder.parent / "pyvenv.cfg").splitlines():
        name, _, value = line.partition("=")
        if name.strip() == "home":
            yield from (Path(value.strip()), Path(value.strip()).parent / "lib")


def _holds_only_programs(prefix: Path) -> bool:
    """As a Python does, or a virtual environment. In ~/.local, `share` is every program's data."""
    names = set(os.listdir(prefix)) if os.path.isdir(prefix) and os.access(prefix, os.R_OK) else set()
    return prefix.name != ".local" and {"bin", "lib"} <= names <= {"bin", *_BESIDE_BIN, *_HARMLESS}


def _interpreter(program: Path, path: str) -> Path | None:
    line = _head(program).partition("\n")[0]
    words = line[2:].split() if line.startswith("#!") else []
    if not words:
        return None
    if os.path.basename(words[0]) != "env":
        return Path(words[0])
    name = next((word for word in words[1:] if not word.startswith("-") and "=" not in word), "")
    found = shutil.which(name, path=path)
    return Path(found) if found else None


def _head(file: Path) -> str:
    try:
        with open(file, "rb") as opened:
            return os.fsdecode(opened.read(1024))
    except OSError:
        return ""


def shown(paths: Iterable[Path]) -> list[Rule]:
    home = Path.home().resolve()
    named = (os.environ.get("VIVA_HOME"), os.environ.get("XDG_RUNTIME_DIR"), home / ".viva", home, "/tmp", "/run")
    guarded = [Path(place).resolve() for place in named if place]

    def too_wide(path: Path) -> bool:
        """A dot folder in the home is some tool's state, whatever programs lie in it."""
        is_state = path.parent == home and path.name.startswith(".")
        return is_state or any(place.is_relative_to(path) for place in guarded)

    existing = (path for path in dict.fromkeys(paths) if path.is_absolute() and os.path.exists(path))
    return [Rule(path, "read") for path in existing if not too_wide(path.resolve())]
