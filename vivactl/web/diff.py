"""A patch for reading and commenting: each line with its numbers, and the part of it that changed."""

import re
from difflib import SequenceMatcher
from itertools import chain, groupby, islice, pairwise

from msgspec import Struct

from vivactl.report.page import FileDiff, files_in
from vivad.protocol.worktree import Patch

MOST_LINES = 20_000
LONGEST_LINE = 2000
_MOST_PAIRS, _MOST_WORDS = 300, 120  # that are compared word by word, which is slow
_WORD = re.compile(r"[A-Za-z0-9_]+|\s+|.")
_HUNK = re.compile(r"@@ -(\d+)\S* \+(\d+)")


class Line(Struct):
    kind: str  # add, del, same, hunk or note
    text: str
    old: int | None = None
    new: int | None = None
    parts: list[tuple[str, str]] = []  # its text as pairs: words that changed, and words that did not
    more: int = 0  # characters that are left out


class File(Struct):
    name: str
    added: int
    deleted: int
    lines: list[Line]


class Repository(Struct):
    path: str
    files: list[File]
    cut: bool


def laid_out(patches: list[Patch]) -> list[Repository]:
    room, pairs, repositories = MOST_LINES, _MOST_PAIRS, []
    for patch in patches:
        files = []
        for file in files_in(patch.patch):
            if room > 0:
                shown = numbered(FileDiff(file.name, file.lines[:room]))
                pairs -= mark_words(shown, pairs)
                files.append(File(file.name, file.count("add"), file.count("del"), shown))
            room -= len(file.lines)
        repositories.append(Repository(patch.repository, files, patch.truncated or room < 0))
    return repositories


def numbered(file: FileDiff) -> list[Line]:
    lines, old, new = [], 0, 0
    for kind, text in file.lines:
        if kind == "hunk" and (start := _HUNK.match(text)):
            old, new = int(start[1]), int(start[2])
        if kind in ("hunk", "note") or text.startswith("\\"):
            lines.append(Line("note" if kind == "same" else kind, text[:LONGEST_LINE]))
            continue
        line = Line(kind, text[1 : LONGEST_LINE + 1], more=max(len(text) - 1 - LONGEST_LINE, 0))
        if kind != "add":
            line.old, old = old, old + 1
        if kind != "del":
            line.new, new = new, new + 1
        lines.append(line)
    return lines


def mark_words(lines: list[Line], most: int) -> int:
    """In each line that replaces another, and in that one. Returns how many pairs it compared."""
    runs = pairwise(list(run) for _, run in groupby(lines, lambda line: line.kind))
    changed = (zip(old, new, strict=False) for old, new in runs if (old[0].kind, new[0].kind) == ("del", "add"))
    pairs = list(islice(chain.from_iterable(changed), most))
    for old, new in pairs:
        before, after = _WORD.findall(old.text), _WORD.findall(new.text)
        if max(len(before), len(after)) > _MOST_WORDS:
            continue
        matcher = SequenceMatcher(None, before, after)
        if matcher.ratio() > 0.5:  # else it is another line altogether
            blocks = matcher.get_matching_blocks()
            old.parts = _parts(before, [(each.a, each.size) for each in blocks])
            new.parts = _parts(after, [(each.b, each.size) for each in blocks])
    return len(pairs)


def _parts(words: list[str], kept: list[tuple[int, int]]) -> list[tuple[str, str]]:
    ends = [0, *(start + size for start, size in kept)]
    spans = zip(ends, kept, strict=False)
    return [("".join(words[end:start]), "".join(words[start : start + size])) for end, (start, size) in spans]
