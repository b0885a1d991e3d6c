"""A patch for reading and commenting: each line with its numbers, and the part of it that changed."""

import re
from difflib import SequenceMatcher
from itertools import chain, groupby, islice, pairwise
from unicodedata import category

from msgspec import Struct

from vivactl.report.page import FileDiff, files_in
from vivad.protocol.worktree import Patch

MOST_LINES = 20_000
LONGEST_LINE = 2000
_MOST_PAIRS, _MOST_WORDS = 300, 120  # that are compared word by word, which is slow
_WORD = re.compile(r"[A-Za-z0-9_]+|\s+|.")
_SHAPELESS = ("Cc", "Cf", "Zl", "Zp")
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
    cut: bool
    facts: list[str] = []


class Repository(Struct):
    path: str
    files: list[File]
    cut: bool


def laid_out(patches: list[Patch]) -> list[Repository]:
    """Every file is named. The longest give up lines first, so that a lock file hides nothing that comes after it."""
    parsed = [files_in(patch.patch) for patch in patches]
    most = share_of(MOST_LINES, [len(file.lines) for files in parsed for file in files])
    pairs, repositories = _MOST_PAIRS, []
    for patch, found in zip(patches, parsed, strict=True):
        files = []
        for file in found:
            shown = numbered(FileDiff(file.name, file.lines[:most]))
            pairs -= mark_words(shown, pairs)
            cut, facts = len(file.lines) > most, [visible(each) for each in file.facts]
            files.append(File(file.name, file.count("add"), file.count("del"), shown, cut, facts))
        if patch.truncated:  # It ends in the middle of a file.
            whole, last = {file.name for file in files[:-1]}, {file.name: file.lines for file in files[-1:]}
            files[-1:] = [
                File(each.path, each.insertions or 0, each.deletions or 0, last.get(each.path, []), True)
                for each in patch.files
                if each.path not in whole
            ]
        for each in files:
            each.name = visible(each.name)
        repositories.append(Repository(patch.repository, files, patch.truncated or any(each.cut for each in files)))
    return repositories


def share_of(room: int, wants: list[int]) -> int:
    """The most that any one may have."""
    for served, want in enumerate(sorted(wants)):
        if want > (share := room // (len(wants) - served)):
            return share
        room -= want
    return max(wants, default=0)


def visible(text: str) -> str:
    """A character that has no shape can change what a program does, or hold words that only an agent reads."""
    if text.replace("\t", "").isprintable():
        return text
    return "".join(f"‹U+{ord(each):04X}›" if each != "\t" and category(each) in _SHAPELESS else each for each in text)


def numbered(file: FileDiff) -> list[Line]:
    lines, old, new = [], 0, 0
    for kind, text in file.lines:
        if kind == "hunk" and (start := _HUNK.match(text)):
            old, new = int(start[1]), int(start[2])
        if kind == "hunk" or text.startswith("\\"):
            lines.append(Line("note" if kind == "same" else kind, text[:LONGEST_LINE]))
            continue
        line = Line(kind, visible(text[1 : LONGEST_LINE + 1]), more=max(len(text) - 1 - LONGEST_LINE, 0))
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
