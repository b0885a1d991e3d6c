"""The examples of a page: finding them, comparing what they show with what was printed, and writing that back.

After `<!-- tested -->`, an `sh` block holds commands, and a `console` block holds `$ commands` with their output,
in which a line of `...` stands for any lines.
"""

import re
from difflib import SequenceMatcher
from typing import NamedTuple

BLOCK = re.compile(r"(?<=<!-- tested -->\n)```(sh|console)\n(.*?)```", re.DOTALL)
_DAY = r"(?:(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun) )?(?:\d\d? [A-Z][a-z]{2}(?: \d{4})?|\d{4}-\d\d-\d\d)"
_CHINESE_DAY = r"(?:\d{4}年)?\d\d?月\d\d?日(?: ?周.)?"
_VARYING = {
    "BACKUP": r"-\d{4}-\d\d-\d\d[-\d]*",
    "TIME": rf"(?:(?:{_DAY}|{_CHINESE_DAY}),? ?)?\d\d:\d\d(?::\d\d)?(?: \+\d{{4}})?",
    "RUN": r"\bx[a-z0-9]{6}\b",  # runs side by side start in any order
    "COMMIT": r"\b[0-9a-f]{6,40}\b",
    "SPAN": r"\b(?:\d+[dhms])+\b",
}


class Example(NamedTuple):
    command: str
    shown: list[str] | None  # None in an `sh` block


def examples(kind, block):
    if kind == "sh":
        return [Example(line, None) for line in block.splitlines()]
    parts = (part.splitlines() for part in re.split(r"(?m)^\$ ", block)[1:])
    return [Example(command, shown) for command, *shown in parts]


def commands(text):
    return [each.command for kind, block in BLOCK.findall(text) for each in examples(kind, block)]


def _steady(line):
    for name, pattern in _VARYING.items():
        line = re.sub(pattern, name, line)
    return " ".join(line.split())


def agrees(shown, printed):
    parts = (r"(?:.*\n)*" if line.strip() == "..." else re.escape(_steady(line) + "\n") for line in shown)
    return bool(re.fullmatch("".join(parts), "".join(_steady(line) + "\n" for line in printed)))


def renewed(shown, printed):
    """What was printed, with the same stretches left out as before."""
    matcher = SequenceMatcher(None, [*map(_steady, shown)], [*map(_steady, printed)], autojunk=False)
    parts = ((shown[a:b], printed[c:d]) for _, a, b, c, d in matcher.get_opcodes())
    return [line for old, new in parts for line in _cut_like(old, new)]


def _cut_like(old, new):
    if "..." not in old:
        return new
    before, after = old.index("..."), old[::-1].index("...")
    return [*new[:before], "...", *new[max(before, len(new) - after) :]]


def written(done):
    """A console block, from each command and its lines."""
    return "```console\n" + "".join(f"{line}\n" for it in done for line in (f"$ {it.command}", *it.shown)) + "```"
