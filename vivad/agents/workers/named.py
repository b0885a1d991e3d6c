"""Files that the owner's own text names, and that a run needs even where they lie in a place that it does not see."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from viva_supervisor.rules import Rule
from vivad.agents.workers.keys import expand
from vivad.system.program_files import program_rules

MAX_TEXT = 256 << 10
MAX_WRAPPERS = 16
_SCRIPTS = (".js", ".cjs", ".mjs", ".ts", ".py", ".rb", ".sh", ".jar")
_SHELL = re.compile(r"#!.*\b(ba|da|k|z)?sh\b")
_SHELL_WORD = re.compile(r'"([^"\n]*)"|\'([^\'\n]*)\'|([^\s"\';=()]+)')
_FILE_VALUE = re.compile(r"\{file:([^}]+)\}")  # opencode's
_IMPORT = re.compile(r"(?<!\S)@((?:\\ |\S)+)")


def command_rules(program: Path, words: Iterable[str], search: str, environ: Mapping[str, str]) -> list[Rule]:
    """For a program, the files among its arguments and variables, and whatever a wrapper script goes on to start."""
    paths = (path for word in words for path in (word, word.partition("=")[2]) if path.startswith("/"))
    files = [Path(path) for path in paths if os.path.isfile(path)]
    programs, folders = [program, *filter(_is_program, files)], [search]
    for each in programs:  # it grows
        for path in _mentioned(each, environ) if len(programs) < MAX_WRAPPERS else ():
            if path.name == "bin":
                folders.append(str(path))
            elif path not in programs and _is_program(path):
                programs.append(path)
    search = os.pathsep.join(folders)
    return [Rule(file, "read") for file in files] + [rule for each in programs for rule in program_rules(each, search)]


def imports(files: list[Path], folder: Path, environ: Mapping[str, str]) -> list[Path]:
    """The other files in `folder` that these take in, as CLAUDE.md does with `@docs/style.md`."""
    found = list(files)
    for file in found:  # it grows
        names = [name.replace("\\ ", " ") for name in _IMPORT.findall(_text(file))] if file.suffix == ".md" else []
        found += [path for path in _files_in(folder, names, file.parent, environ) if path not in found]
    return found[len(files) :]


def named_in(values: object, folder: Path, environ: Mapping[str, str]) -> list[Path]:
    """The files in `folder` that settings name: a prompt, a list of models, a script that prints a key."""
    if isinstance(values, str):
        return _files_in(folder, [values, *values.split(), *_FILE_VALUE.findall(values)], folder, environ)
    if isinstance(values, dict):  # a permission rule names what must not be read
        values = [value for key, value in values.items() if not key.startswith("permission")]
    return [path for value in values for path in named_in(value, folder, environ)] if isinstance(values, list) else []


def _files_in(folder: Path, names: list[str], start: Path, environ: Mapping[str, str]) -> list[Path]:
    paths = dict.fromkeys(Path(os.path.normpath(start / _expand(name, environ))) for name in names)
    return [path for path in paths if path.is_relative_to(folder) and os.path.isfile(path)]


def _expand(word: str, environ: Mapping[str, str]) -> Path:
    return expand(re.sub(r"^\$(HOME|\{HOME\})/", "~/", word), environ)


def _is_program(path: Path) -> bool:
    return os.path.isfile(path) and (path.suffix in _SCRIPTS or os.access(path, os.X_OK))


def _mentioned(script: Path, environ: Mapping[str, str]) -> Iterator[Path]:
    if not _SHELL.match(_text(script, 128)):
        return
    for match in _SHELL_WORD.finditer(_text(script)):
        for word in match[match.lastindex or 0].split(os.pathsep):
            if (path := _expand(word, environ)).is_absolute():
                yield path


def _text(file: Path, most: int = MAX_TEXT) -> str:
    with suppress(OSError):
        if file.is_file():
            with file.open("rb") as opened:
                return os.fsdecode(opened.read(most))
    return ""
