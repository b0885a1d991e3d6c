"""Text as the full-text index takes it. SQLite stems English; scripts written without spaces are cut up here."""

import re
import unicodedata
from collections.abc import Callable, Iterator
from functools import cache

from vivad.store.word_forms import base_of

# Kana, Han and Hangul.
UNSPACED = "\u3005\u3007\u3041-\u3096\u30a1-\u30fa\u30fc\u3400-\u4dbf\u4e00-\u9fff\uac00-\ud7a3\U00020000-\U000323af"
_PIECE = re.compile(rf"([{UNSPACED}]+)|[^\W_{UNSPACED}]+")
_UNSPACED_RUN = re.compile(f"[{UNSPACED}]+")
_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z][a-z])")
_LONGEST_NAME = 40  # what is longer is data, not a name in camel case
_SNIPPET = 240  # characters
_READ = 20_000  # characters of a query
_FILLERS = frozenset(
    re.findall(
        r"\w+",
        """a an and are as at be been but by can did do does for from had has have how i if in into is it its me my no
        not of on or our please s should so t that the their them then there these they this to us was we were what
        when where which who why will with would you your 的 了 和 是 在 把 请 用 一个 这个 那个 我们 一下 什么""",
    )
)


def indexed(text: str) -> str:
    """Words, and of unspaced text each character and each neighbouring pair, so that no dictionary is needed."""
    return " ".join(" ".join([*piece[0], *_pairs(piece[0])] if piece[1] else _words(piece[0])) for piece in _cut(text))


def terms_of(query: str) -> list[str]:
    """What to look for, once each. Words that tell nothing count only where there are no others."""
    pieces = ((_pairs(piece[0]) if piece[1] else []) or [base_of(piece[0].lower())] for piece in _cut(query[:_READ]))
    terms = list(dict.fromkeys(term for piece in pieces for term in piece))
    return [term for term in terms if term not in _FILLERS] or terms


def snippet(text: str, query: str) -> str:
    """The part of `text` around the first word that begins as one of the query's does."""
    stems = [re.escape(term[: max(len(term) - 3, 4)]) for term in terms_of(query)]
    plain = _UNSPACED_RUN.sub(lambda run: next(_simplified(run[0])), text)  # which is as long
    found = re.search("|".join(stems), plain, re.IGNORECASE)
    start = max(found.start() - _SNIPPET // 6, 0) if found else 0
    return "…" * (start > 0) + " ".join(text[start : start + _SNIPPET].split()) + "…" * (start + _SNIPPET < len(text))


def is_traditional(text: str) -> bool:
    return any(list(_simplified(run)) != [run] for run in _UNSPACED_RUN.findall(unicodedata.normalize("NFKC", text)))


def _cut(text: str) -> Iterator[re.Match[str]]:
    text = unicodedata.normalize("NFKC", text)
    return _PIECE.finditer(_UNSPACED_RUN.sub(lambda run: " ".join(_simplified(run[0])), text))


def _simplified(run: str) -> Iterator[str]:
    """Traditional Chinese in Simplified characters, then with the mainland's words: 資料庫 is 资料库 and 数据库."""
    yield (plain := _converter("t2s")(run))
    if plain != run and (mainland := _converter("tw2sp")(run)) != plain:
        yield mainland


@cache
def _converter(name: str) -> Callable[[str], str]:
    import opencc

    return opencc.OpenCC(name).convert


def _words(word: str) -> Iterator[str]:
    """It and, of one like getUserName, its parts."""
    parts = _HUMP.split(word) if len(word) <= _LONGEST_NAME and not word.islower() else []
    return (base_of(each.lower()) for each in dict.fromkeys([word, *parts]))


def _pairs(characters: str) -> list[str]:
    return [characters[at : at + 2] for at in range(len(characters) - 1)]
