"""Brings the Chinese catalog up to date with the source, compiles it, and lists what is left to translate.

    .venv/bin/python scripts/translations.py

Edit vivad/model/locale/zh/LC_MESSAGES/viva.po, run this again, and commit viva.mo with it.
"""

import ast
import io
import json
import re
import sys
from collections import defaultdict
from itertools import chain, product
from pathlib import Path
from string import Formatter
from typing import get_args, get_type_hints

from babel.messages.mofile import write_mo
from babel.messages.pofile import read_po, write_po
from jinja2 import Environment, nodes

from vivad.model import candidate, causes, check, execution, knowledge, notice, task_result, work
from vivad.model.moments import WEEKDAYS
from vivad.model.retelling import CONTEXT, KINDS
from vivad.protocol.repo import RepoView
from vivad.protocol.schedule import FiringView, ScheduleView
from vivad.protocol.setup import Finding

ROOT = Path(__file__).resolve().parent.parent
SOURCE = ROOT / "vivad/model/locale/zh/LC_MESSAGES/viva.po"
COMPILED = SOURCE.with_suffix(".mo")
MARKS = ("tr", "trn", "trc", "marked", "english")
# A refusal made here can end a run or answer a button, so its message and hint count as marked with `english`.
REFUSING = re.compile(
    r"""vivad/(
        (delivery|git|report|runs|sandbox|schedule|terminals|worktrees|agents/workers)/.*
        | agents/members | maintenance/repo_check
        | api/(origins|requests|roster|vetting)
        | api/handlers/(config|existing|land|logs|member|repo|schedule|task|why|worktree)
        | model/(cron|hosts|memory|moments|schedule_rules|team|zones)
        | policy/(budget|defaults|dependencies|order_terms|ports)
    )\.py""",
    re.VERBOSE,
)
# The codes that people are shown.
CODES = [
    candidate.HoldingKind,
    candidate.ShownKind,
    causes.Attention,
    causes.FailureReason,
    check.Conclusion,
    execution.Status,
    knowledge.EntryKind,
    notice.NoticeKind,
    task_result.State,
    work.Kind,
    get_type_hints(Finding)["status"],
    get_type_hints(FiringView)["outcome"],
    get_type_hints(ScheduleView)["status"],
]


def extract():
    """The files that hold each message, by its context, its text and its plural."""
    found = {}
    for path in sorted(path for top in ("vivad", "vivactl") for path in (ROOT / top).rglob("*.*")):
        if path.suffix in (".py", ".html"):
            name, source = str(path.relative_to(ROOT)), path.read_text("utf-8")
            read = in_python if path.suffix == ".py" else in_template
            for key in (*read(source), *(in_refusals(source) if REFUSING.fullmatch(name) else ())):
                found.setdefault(key, {})[name] = None
    for code in (*(code for kind in CODES for code in get_args(kind)), *map(str.title, WEEKDAYS)):
        found.setdefault((CONTEXT, code, None), {"scripts/translations.py": None})
    for field in (each for each in RepoView.__struct_fields__ if each not in ("id", "path", "missing")):
        found["repository", field.replace("_", "-"), None] = {"vivactl/commands/repo.py": None}
    for failure in json.loads((ROOT / "config/failures.json").read_text("utf-8"))["failures"]:
        if "cause" in failure:
            found[CONTEXT, f"{failure['cause']}.", None] = {"config/failures.json": None}
    return found


def in_python(source):
    for call in ast.walk(ast.parse(source)) if "vivad.model.language" in source or "def tr(" in source else ():
        if isinstance(call, ast.Call) and (mark := getattr(call.func, "id", None)) in MARKS:
            if mark == "english":
                yield from ((CONTEXT, each.strip(), None) for each in templates_of(call.args[0]))
            elif any(isinstance(each, ast.JoinedStr) for each in call.args):
                raise ValueError(f"an f-string cannot be looked up: {ast.unparse(call)}")
            else:
                yield from _key(mark, [each.value if isinstance(each, ast.Constant) else None for each in call.args])


def in_refusals(source):
    module = ast.parse(source)
    for function in (each for each in ast.walk(module) if isinstance(each, ast.FunctionDef | ast.AsyncFunctionDef)):
        variables = _variables([*ast.walk(function), *module.body])
        for call in ast.walk(function):
            if isinstance(call, ast.Call) and getattr(call.func, "id", None) in ("VivaError", "Outage"):
                templates = (it for argument in call.args[-2:] for it in templates_of(argument, variables))
                yield from ((CONTEXT, it.strip(), None) for it in templates if _can_be_retold(it))


def _variables(nodes):
    """What each name is set to."""
    found = defaultdict(list)
    for each in (each for each in nodes if isinstance(each, ast.Assign)):
        targets, values = (getattr(side, "elts", [side]) for side in (each.targets[0], each.value))
        for target, value in zip(targets, values, strict=True) if len(targets) == len(values) else ():
            found[getattr(target, "id", None)].append(value)
    return found


def _can_be_retold(template):
    """It has words of its own, and no braces but its values'."""
    words = re.sub(r"\{\w+\}", "", template)
    return re.search("[A-Za-z]", words) and "{" not in words


def in_template(source):
    for call in Environment().parse(source).find_all(nodes.Call):
        if (mark := getattr(call.node, "name", None)) in MARKS:
            yield from _key(mark, [each.value if isinstance(each, nodes.Const) else None for each in call.args])


def _key(mark, literals):
    if None not in literals[: 2 if mark == "trc" else 1]:  # else it is `marked` or listed elsewhere
        yield (*literals[:2], None) if mark == "trc" else (None, literals[0], literals[1] if mark == "trn" else None)


def templates_of(node, variables=None):
    """A choice among literals, also through `variables`, makes a template for each: all are whole sentences."""
    templates = []
    for parts in _choices(node, variables or {}):
        used, text = [], ""
        for part in parts:
            if not isinstance(part, str):
                used.append(name := _name(part))
                part = f"{{{name}{used.count(name) if used.count(name) > 1 else ''}}}"
            text += part
        templates.append(text)
    return templates


def _choices(node, variables):
    """Each is a list of words and values."""
    match node:
        case ast.Constant(str(text)):
            return [[text]]
        case ast.JoinedStr(parts):
            return [[*chain(*each)] for each in product(*(_choices(part, variables) for part in parts))]
        case ast.FormattedValue(value):
            return _choices(value, variables)
        case ast.IfExp(_, first, second) | ast.BoolOp(ast.Or(), [first, second]):
            return [*_choices(first, variables), *_choices(second, variables)]
        case ast.BinOp(ast.Constant(str(text)), ast.Mult()):
            return [[text], []]
        case ast.Name(name) if name in variables:
            choices = (it for value in variables[name] for it in _choices(value, variables | {name: []}))
            return [it if any(isinstance(part, str) for part in it) or not it else [node] for it in choices] or [[node]]
    return [[node]]


def _name(node):
    match node:
        case ast.Name(name) | ast.Attribute(_, name):
            return name.strip("_").lower()
        case ast.Subscript(_, ast.Name() as inner) | ast.Subscript(inner) | ast.BinOp(inner):
            return _name(inner)
        case ast.Call(function, arguments):
            name = _name(arguments[0]) if arguments else "value"
            return _name(function) if name in ("store", "self") else name
    return "value"


def load():
    with SOURCE.open("rb") as file:
        return read_po(file, ignore_obsolete=True)


def key_of(message):
    return (message.context, *(message.id if message.pluralizable else (message.id, None)))


def compiled(catalog):
    write_mo(file := io.BytesIO(), catalog)
    return file.getvalue()


def problems(catalog, wanted):
    messages = {key_of(message): message for message in catalog if message.id}
    yield from (f"missing: {key}" for key in wanted if key not in messages)
    for key, message in messages.items():
        translation = message.string[0] if message.pluralizable else message.string
        if key not in wanted:
            yield f"stale: {key}"
        elif not translation or message.fuzzy:
            yield f"{'fuzzy' if translation else 'untranslated'}: {key}"
        elif not _values_fit(key, translation):
            yield f"its placeholders differ: {key}"


def _values_fit(key, translation):
    """A message that is `retold` gives each value a kind. Any other keeps its formats."""
    source, target = ({part[1:] for part in Formatter().parse(it) if part[1]} for it in (key[2] or key[1], translation))
    if key[0] != CONTEXT:
        return source == target
    same = sorted(name for name, *_ in target) == sorted({name for name, *_ in source})
    return same and all(kind in KINDS for _, kind, _ in target)


def update(catalog, wanted):
    known = {key_of(message): message for message in catalog if message.id}
    for message in known.values():
        catalog.delete(message.id, message.context)
    for (context, one, many), files in wanted.items():
        old = known.get((context, one, many))
        new = catalog.add((one, many) if many else one, old.string if old else ("",) if many else "", context=context)
        new.locations, new.user_comments = [(file, None) for file in files], old.user_comments if old else []
        new.flags = {"fuzzy"} if old and old.fuzzy else set()  # Babel would take strftime's % for Python's


def save(catalog):
    with SOURCE.open("wb") as file:
        write_po(file, catalog, width=0, include_lineno=False)
    COMPILED.write_bytes(compiled(load()))


if __name__ == "__main__":
    catalog, wanted = load(), extract()
    update(catalog, wanted)
    save(catalog)
    sys.exit("\n".join(problems(catalog, wanted)) or None)
