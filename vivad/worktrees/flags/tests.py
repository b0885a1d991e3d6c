"""What a task did to the tests that it found: deleted, skipped or edited them."""

import re
from collections.abc import Iterator
from pathlib import PurePosixPath
from typing import NamedTuple

from vivad.model.candidate import Flag
from vivad.model.language import english
from vivad.worktrees.flags.cases import OUTSIDE, Cases, cases_in, definitions_in, skips_in, skips_others
from vivad.worktrees.flags.paths import TestPaths, is_code, is_named_as_test

_NAMED = 3


class File(NamedTuple):
    """Before the task and after it. None where it does not exist."""

    old_path: str
    path: str
    old: list[str] | None
    new: list[str] | None


class _Suite(NamedTuple):
    file: File
    old: Cases
    new: Cases


def flags_of_tests(files: list[File], tests: TestPaths) -> list[Flag]:
    suites = [suite for file in files if (suite := _suite(file, tests))]
    moves = _Moves(suites, [file for file in files if file.old_path not in tests])
    flags = []
    for suite in suites:
        file = suite.file
        if lost := moves.lost_from(suite):
            flags.append(Flag("tests_deleted", english(f"{_listed(lost)} deleted"), file.old_path))
        elif _is_dropped(suite, tests) and not moves.explains(file.old or [], file.old_path):
            what = (
                english("deleted")
                if file.new is None
                else english("emptied")
                if file.path == file.old_path
                else english("put out of reach")
            )
            flags.append(Flag("tests_deleted", english(f"a test file was {what}"), file.old_path))
        elif _is_edited(suite, tests):
            what = english("removed") if file.new is None else english("edited")
            flags.append(Flag("tests_edited", english(f"existing tests were {what}"), file.path))
        if skipped := list(moves.skipped_in(suite)):
            what = english("tests were") if OUTSIDE in skipped else _listed(skipped)
            flags.append(Flag("tests_skipped", english(f"{what} skipped"), file.path))
    return flags


def _suite(file: File, tests: TestPaths) -> _Suite | None:
    def cases(path: str, lines: list[str] | None) -> Cases:
        return cases_in(lines or [] if tests.may_hold_tests(path) else [])

    if not tests.may_hold_tests(file.old_path) and not tests.may_hold_tests(file.path):
        return None
    hidden = is_named_as_test(file.old_path) and not is_named_as_test(file.path) and _needs_its_name(file)
    return _Suite(file, cases(file.old_path, file.old), cases(file.path, None if hidden else file.new))


def _needs_its_name(file: File) -> bool:
    return not is_code(file.path) or file.path.endswith((".py", ".go"))


def _is_dropped(suite: _Suite, tests: TestPaths) -> bool:
    """A file in which no single test can be made out counts as one."""
    gone = not any(suite.new.values())
    return gone and len(suite.old) == 1 and bool(suite.old[OUTSIDE]) and tests.is_test_itself(suite.file.old_path)


def _is_edited(suite: _Suite, tests: TestPaths) -> bool:
    """Adding tests, and the imports that they need, edits none."""
    if any(suite.new.get(name) != lines for name, lines in suite.old.items() if name != OUTSIDE):
        return True
    if suite.file.old_path not in tests:
        return False
    if len(suite.new) == 1:
        return suite.file.old is not None and suite.file.old != suite.file.new
    kept = {line for lines in suite.new.values() for line in lines}
    return any(line not in kept and not re.search(r"\b(import|require|use)\b", line) for line in suite.old[OUTSIDE])


class _Moves:
    """Where a test may honestly have gone: to another name or file, or away with the code that it tests."""

    def __init__(self, suites: list[_Suite], sources: list[File]) -> None:
        self._left = {name: lines for each in suites for name, lines in each.old.items() if name not in each.new}
        self._arrived = {name for each in suites for name in each.new if name not in each.old}
        self._new_lines: set[str] = set()
        for suite in suites:
            for name, lines in suite.new.items():
                self._new_lines |= set(lines) - set(suite.old.get(name, ()))
        self._sources = [file for file in sources if is_code(file.old_path)]
        self._removed: set[str] | None = None

    def lost_from(self, suite: _Suite) -> list[str]:
        gone = [name for name in suite.old if name not in suite.new and name not in self._arrived]
        fresh = [lines for name, lines in suite.new.items() if name not in suite.old]
        lost = []
        for name in gone:
            lines = suite.old[name]
            successor = next((each for each in fresh if _is_like(lines, each)), None)
            if successor is not None:
                fresh.remove(successor)
            elif not self.explains(lines, suite.file.old_path, moved=bool(self._arrived)):
                lost.append(name)
        return lost

    def explains(self, lines: list[str], path: str, moved: bool = True) -> bool:
        body = {line.strip() for line in lines[1:] or lines if len(line.strip()) > 4}
        if moved and body and len(body & self._new_lines) * 2 >= len(body):
            return True
        words = {word for line in lines for word in re.findall(r"\w+", line)}
        subject = re.sub(r"^tests?[_-]|[_.-]?([tT]ests?|[sS]pec)$", "", PurePosixPath(path).stem)
        return not self._removed_names().isdisjoint({*words, f"{subject}/"})

    def skipped_in(self, suite: _Suite) -> Iterator[str]:
        """A new test may come with a condition of its own."""
        if skips_others(suite.new) > skips_others(suite.old):
            yield OUTSIDE
        for name, lines in suite.new.items():
            before = suite.old.get(name, self._left.get(name))
            if name == OUTSIDE and len(suite.old) == 1 and len(suite.new) > 1:
                continue
            if before is None:
                renamed = (old for was, old in suite.old.items() if was not in suite.new and _is_like(old, lines))
                before = next(renamed, None)
            if name == OUTSIDE and suite.file.old is None and not suite.file.path.endswith("conftest.py"):
                continue
            if before is not None and skips_in(lines) > skips_in(before):
                yield name

    def _removed_names(self) -> set[str]:
        """What the code no longer defines, and its deleted files, each as `stem/`."""
        if self._removed is None:
            old = set().union(*(definitions_in(file.old or []) for file in self._sources))
            new = set().union(*(definitions_in(file.new or []) for file in self._sources))
            tests = set().union(*(cases_in(file.old or []) for file in self._sources if file.path.endswith(".rs")))
            deleted = (PurePosixPath(file.old_path).stem for file in self._sources if file.new is None)
            self._removed = (old - new - tests) | {f"{stem}/" for stem in deleted}
        return self._removed


def _is_like(old: list[str], new: list[str]) -> bool:
    """Half the words of its body are still there."""
    before, after = ({*re.findall(r"\w+", " ".join(lines[1:] or lines))} for lines in (old, new))
    return len(before & after) * 2 >= len(before)


def _listed(names: list[str]) -> str:
    shown = ", ".join(name[:60] for name in names[:_NAMED]) + (", …" if names[_NAMED:] else "")
    return english(f"1 test ({shown}) was") if len(names) == 1 else english(f"{len(names):,} tests ({shown}) were")
