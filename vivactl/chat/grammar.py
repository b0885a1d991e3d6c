"""What a message asks for. It is typed on a phone, in English or Chinese, in any case and width."""

import re
from collections.abc import Iterable
from typing import Literal, NamedTuple

Verb = Literal["start", "help", "status", "report", "questions", "run", "stop"]
_ALONE: dict[Verb, str] = {
    "start": "start",
    "help": "help|帮助|幫助|[?]",
    "status": "status|状态|狀態|进度|進度",
    "report": "report|报告|報告|晨报|晨報|早报|日报",
    "questions": "questions?|问题|問題|提问",
}
_END = r"(?![A-Za-z0-9_-])"  # of a word, which in Chinese needs no space
_LEADING: dict[Verb, str] = {
    "run": f"run{_END}|交给|交給|派给|派給|让|讓|运行|運行",
    "stop": f"stop{_END}|停止|停下|停掉|取消|停",
}
_FILLER = " \t\r\n:;,、"
_QUOTES = '`"“”「」『』【】'
# What may stand between a repository's name and the text, and is part of neither.
_AFTER_PLACE = rf"/?[{_QUOTES}]?(?:\s*(?:仓库|项目)?(?:[里裡]|中(?!文)|(?=[:;,])))?(?:\.(?![!-~]))?"
_NO_REPOSITORY = ("none", "无", "無")
# One character for one, so that a place in the narrow text is the same place in what was typed.
_NARROW = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)} | {0x3000: 0x20, 0xA0: 0x20, ord("。"): ord(".")}


class Order(NamedTuple):
    member: str | None  # None: it names none of the team
    places: list[str | None]  # the repositories that it may mean, with None for a task without one
    text: str


def verb_of(text: str) -> tuple[Verb | None, str]:
    """And what follows it, as it was typed."""
    text = text.strip()
    narrow = text.translate(_NARROW)
    for verb, words in _ALONE.items():
        if re.fullmatch(rf"/?(?:{words})[\s.!?]*", narrow, re.IGNORECASE):
            return verb, ""
    for verb, words in _LEADING.items():
        if found := re.match(rf"/?(?:{words})", narrow, re.IGNORECASE):
            return verb, _after(text, found.end())
    return None, text


def id_in(text: str) -> str:
    return re.sub(r"^(?:task\s|任务|任務)", "", text.translate(_NARROW).lower()).strip(f"{_FILLER}{_QUOTES}.!")


def order_in(text: str, members: Iterable[str], repositories: list[str]) -> Order:
    """`MEMBER [in REPOSITORY]: TEXT`, or `MEMBER REPOSITORY: TEXT`. With full names, no colon is needed."""
    member, text = _leading(text.lstrip("@＠"), members)
    if member is None:
        return Order(None, [], text)
    narrow = text.translate(_NARROW)
    if marked := re.match(rf"(?:in\s+|在\s*|#)[{_QUOTES}]?", narrow, re.IGNORECASE):
        name, rest = _leading(text[marked.end() :], _names(repositories), _AFTER_PLACE)
        if name:
            return Order(member, _meant(name, repositories), rest)
        if named := re.match(r"([^:\s]+(?: [^:\s]+)?)\s*:", narrow[marked.end() :]):
            places = _meant(named[1].strip(_QUOTES), repositories)
            return Order(member, places, _after(text, marked.end() + named.end()))
    head, colon, _ = narrow.partition(":")
    if colon and _key(head) in map(_key, _names(repositories)):
        return Order(member, _meant(head, repositories), _after(text, len(head)))
    return Order(member, [*repositories] or [None], text)


def short_name(path: str, repositories: list[str]) -> str:
    """As few of its last folders as tell it from the others."""
    return next((name for name in _names([path]) if _meant(name, repositories) == [path]), path)


def _meant(name: str, repositories: list[str]) -> list[str | None]:
    key = _key(name)
    whole: list[str | None] = [path for path in repositories if key in map(_key, _names([path]))]
    if not whole and key in _NO_REPOSITORY:
        return [None]
    return whole or [path for path in repositories if _key(path.rpartition("/")[2]).startswith(key)]


def _names(repositories: list[str]) -> list[str]:
    parted = (path.split("/") for path in repositories)
    return ["/".join(parts[start:]) for parts in parted for start in reversed(range(len(parts)))]


def _leading(text: str, names: Iterable[str], suffix: str = "") -> tuple[str | None, str]:
    """The longest of the names that the text starts with, and the rest."""
    narrow = text.translate(_NARROW)
    for name in sorted(names, key=lambda name: (-len(name), not text.startswith(name))):
        end = rf"{_END if name[-1].isascii() else ''}(?!/\w|\.[A-Za-z0-9_])"
        pattern = f"{re.escape(name.translate(_NARROW))}{end}{suffix}"
        if found := re.match(pattern, narrow, re.IGNORECASE):
            return name, _after(text, found.end())
    return None, text


def _after(text: str, place: int) -> str:
    rest = text[place:]
    return rest[len(rest) - len(rest.translate(_NARROW).lstrip(_FILLER)) :]


def _key(name: str) -> str:
    return name.translate(_NARROW).strip().casefold()
