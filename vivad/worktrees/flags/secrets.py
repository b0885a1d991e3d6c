"""Secrets that a commit adds. Only their kind and place are kept.

The scanner is a process of its own, and starts only for a commit that adds a word long enough to be a key.
"""

import re
import sys
from collections import defaultdict

import msgspec

from vivad.model.candidate import Flag
from vivad.model.errors import VivaError
from vivad.model.language import english
from vivad.system.programs import run_program
from vivad.worktrees.flags.changes import Blobs, Change, blobs_of
from vivad.worktrees.flags.paths import TestPaths

SCAN_SECONDS = 120
_LONG_WORD = re.compile(rb"[\w+/.:=-]{20,}")
_KEY_HEADING = re.compile(rb"PRIVATE KEY|PuTTY-User-Key-File")
_NAME = re.compile(rb"[a-z_/.:=-]+|[A-Z_]+")  # no key is made like this, unless it has a key's prefix
_PREFIX = re.compile(rb"gh[pousr]_|github_pat_|sk-|k_live_|glpat-|A[KS]IA")
_BEFORE, _AFTER = 60, 400
Suspects = dict[bytes, tuple[int, bytes]]  # each word, with its line and the text that the scanner is to see


def suspects_in(content: bytes) -> Suspects:
    found: Suspects = {}
    start = 0
    for number, line in enumerate(content.split(b"\n"), 1):
        for word in _LONG_WORD.finditer(line):
            if not _NAME.fullmatch(word[0]) or _PREFIX.search(word[0]):
                lead = line[max(word.start() - _BEFORE, 0) : word.start()]
                named = b"aws" in lead.lower() or b"_authToken" in lead  # known only by the name before it
                found.setdefault(
                    word[0],
                    (number, (lead if named else b"\\" * lead.endswith(b"\\")) + word[0] + line[word.end() :][:1]),
                )
        for heading in _KEY_HEADING.finditer(line):
            at = start + heading.start()
            text = content[max(at - 30, start) : at + _AFTER]
            found.setdefault(content[at : at + _AFTER].partition(b"-----END")[0], (number, text))
        start += len(line) + 1
    return found


async def secret_flags(blobs: Blobs, changes: list[Change], messages: dict[str, bytes], tests: TestPaths) -> list[Flag]:
    suspects = await blobs.read(blobs_of(changes), suspects_in)
    before: dict[str, set[bytes]] = defaultdict(set)  # in any file of the commit, since moving a key adds none
    for change in changes:
        before[change.commit].update(*(suspects[id] for id in change.old))
    sources: list[tuple[str, str | None, Suspects]] = [
        (each.commit, each.path, suspects[each.new]) for each in changes if each.new
    ]
    sources += [(commit, None, suspects_in(message)) for commit, message in messages.items()]
    places, texts = [], []
    for commit, path, found in sources:
        sample = path is not None and tests.is_sample(path)
        for line, text in (place for word, place in found.items() if word not in before[commit]):
            places.append((commit, path, line))
            texts.append((text.decode("latin-1"), sample))
    flags: dict[object, Flag] = {}
    for index, kind in await _scan(texts) if texts else []:
        commit, path, line = places[index]
        where = english(f"on line {line}") if path else english("in the commit's message")
        flags.setdefault((commit, path), Flag("secret", english(f"a secret ({kind}) {where}"), path, commit))
    return list(flags.values())


async def _scan(texts: list[tuple[str, bool]]) -> list[tuple[int, str]]:
    scanner = (sys.executable, "-P", "-m", "vivad.worktrees.flags.scanner")
    try:
        output = await run_program(*scanner, seconds=SCAN_SECONDS, stdin=msgspec.json.encode(texts))
    except TimeoutError:
        raise VivaError("TOO_LARGE", f"the search for secrets took more than {SCAN_SECONDS} s", "") from None
    if output.code:  # What it printed could quote a secret.
        raise VivaError("UNAVAILABLE", f"the search for secrets ended with code {output.code}", "")
    return msgspec.json.decode(output.stdout, type=list[tuple[int, str]])
