"""Reads descriptions from the source: a `#:` comment after a declaration, or on the lines above it."""

import ast
import inspect
import re
import sys
from collections.abc import Iterator
from functools import cache
from itertools import takewhile
from pathlib import Path
from types import ModuleType

from reference.markdown import code, table

ROOT = Path(__file__).parents[2]


class UndescribedError(Exception):
    pass


@cache
def _source(module: ModuleType) -> tuple[list[str], ast.Module]:
    text = inspect.getsource(module)
    return text.splitlines(), ast.parse(text)


def _name(node: ast.AST) -> str | None:
    match node:
        case ast.ClassDef(name) | ast.Constant(str() as name) | ast.Name(name) | ast.Attribute(attr=name):
            return name
        case ast.Assign([target]) | ast.AnnAssign(target):
            return _name(target)
    return None


def _members(node: ast.AST) -> Iterator[ast.AST]:
    match node:
        case ast.Module(body) | ast.ClassDef(body=body) | ast.FunctionDef("__init__", body=body):
            for each in body:
                if isinstance(each, ast.Assign | ast.AnnAssign):
                    yield each
                elif isinstance(each, ast.FunctionDef):
                    yield from _members(each)
        case ast.Assign(value=value) | ast.AnnAssign(value=value):
            yield from value.keys if isinstance(value, ast.Dict) else value.slice.elts


def _comment(lines: list[str], number: int) -> str:
    above = takewhile(lambda line: line.lstrip().startswith("#: "), reversed(lines[: number - 1]))
    return " ".join(filter(None, (line.partition("#: ")[2] for line in [*reversed([*above]), lines[number - 1]])))


def described(module: ModuleType, name: str | None = None, *, every: bool = True) -> dict[str, str]:
    """By member of a class, a `Literal`, a dict or the module. Without `every`, only those that have a description."""
    lines, tree = _source(module)
    node = next(each for each in tree.body if _name(each) == name) if name else tree
    found = {_name(each): _comment(lines, each.lineno) for each in _members(node)}
    if every and (missing := [member for member, text in found.items() if not text]):
        raise UndescribedError(f"In {module.__file__}, give {name}'s {code(*missing)} a `#: Short description.`")
    return {member: text for member, text in found.items() if text}


def fields_of(struct: type, *, every: bool = True) -> dict[str, str]:
    return described(sys.modules[struct.__module__], struct.__name__, every=every)


def explanation(module: ModuleType) -> str:
    """Its docstring, less the first paragraph."""
    return inspect.getdoc(module).partition("\n\n")[2]


def meanings(head: str, members: dict[str, str]) -> str:
    return table([head, "Meaning"], ((code(name), text) for name, text in members.items()))


def variables() -> dict[str, str]:
    """Each `#: $NAME, $OTHER: description` in the source. Every "VIVA_…" there must have one."""
    files = (file for folder in ("vivad", "vivactl", "supervisor") for file in (ROOT / folder).rglob("*.py"))
    text = "".join(file.read_text("utf-8") for file in files)
    notes = re.findall(r"#: (\$\w+(?:, \$\w+)*): (.*(?:\n *#: (?!\$\w+[,:]).*)*)", text)
    found = {names.replace("$", ""): re.sub(r"\n *#:", "", note) for names, note in sorted(notes)}
    if missing := set(re.findall(r'"(VIVA_\w+)"', text)) - set(", ".join(found).split(", ")):
        raise UndescribedError(f"Put `#: ${min(missing)}: Short description.` above a line that sets or reads it.")
    return found
