"""Finds where one text quotes others, whatever became of their case, spacing, punctuation and line breaks.

Only letters and digits are compared. A quote is a stretch of them that is too long to be chance, or a whole clause.
"""

import re
import unicodedata
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator
from itertools import accumulate

from vivad.store.words import UNSPACED

# In bytes, so that a Chinese character counts for three letters.
STRETCH = 32
EMBEDDED = 15  # a clause this long is a quote in the middle of another too
SHORTEST = 6  # a shorter one is as likely to be anybody's
_TOKEN = re.compile(
    r"(?:\x1b|\\u001b)\[[\d;]*m"  # a colour
    rf"|(?P<word>[{UNSPACED}]|[^\W_{UNSPACED}]+)|\\u(?P<escaped>[\da-fA-F]{{4}})"
    r"""|(?P<gap>\s{2,}|\\[nrt]|[\r\n\t"`.,;:!?()<>\[\]|…。，、；：！？（）“”])"""
)


class _Letters:
    """A text's letters, and where among them its words and clauses begin."""

    def __init__(self, text: str) -> None:
        words: list[bytes] = []
        self.spans: list[tuple[int, int]] = []  # of each word in the text
        gaps = {0}
        for token in _TOKEN.finditer(text):
            word = chr(int(token["escaped"], 16)) if token["escaped"] else token["word"]
            if word and word.isalnum():
                words.append(unicodedata.normalize("NFKC", word).casefold().encode())
                self.spans.append(token.span())
            elif token.lastgroup:
                gaps.add(len(words))
        self.letters = b"".join(words)
        self.edges = list(accumulate(map(len, words), initial=0))
        self.gaps = sorted(self.edges[number] for number in gaps | {len(words)})

    def stretches(self) -> Iterator[int]:
        """Where each starts that begins or ends with a word."""
        last = len(self.letters) - STRETCH
        return (start for edge in self.edges for start in (edge - STRETCH, edge) if 0 <= start <= last)


def _short(edges: list[int], start: int, shortest: int) -> list[int]:
    """The edges at which something shorter than a stretch may end."""
    return edges[bisect_left(edges, start + shortest) : bisect_left(edges, start + STRETCH)]


class Quotes:
    def __init__(self, texts: Iterable[str]) -> None:
        self._stretches: set[bytes] = set()
        self._clauses: set[bytes] = set()  # with their neighbours too, since a line break may be gone in the quote
        for text in map(_Letters, texts):
            letters, gaps = text.letters, text.gaps
            self._stretches.update(letters[start : start + STRETCH] for start in text.stretches())
            self._clauses.update(letters[start:end] for start in gaps for end in _short(gaps, start, SHORTEST))
        self._openings = {clause[:SHORTEST] for clause in self._clauses}

    def replace(self, text: str, mask: str) -> str:
        if not self._stretches and not self._clauses:
            return text
        read, pieces, done = _Letters(text), list[str](), 0  # `done` words are dealt with
        for start, end in sorted(self._found(read)):
            first, after = bisect_right(read.edges, start) - 1, bisect_left(read.edges, end)
            if first >= done:
                pieces += [text[read.spans[done - 1][1] if done else 0 : read.spans[first][0]], mask]
            done = max(done, after)
        return "".join([*pieces, text[read.spans[done - 1][1] if done else 0 :]])

    def _found(self, text: _Letters) -> Iterator[tuple[int, int]]:
        letters, gaps = text.letters, set(text.gaps)
        for start in text.stretches():
            if letters[start : start + STRETCH] in self._stretches:
                yield start, start + STRETCH
        for start in (edge for edge in text.edges if letters[edge : edge + SHORTEST] in self._openings):
            for end in _short(text.edges, start, SHORTEST):
                if letters[start:end] in self._clauses and (end - start >= EMBEDDED or {start, end} <= gaps):
                    yield start, end
