"""Says in another language what the daemon has said in English, now or in an old record.

A sentence is matched against the templates that were marked with `english`, and its values go into the translation.
There, `{value:kind}` tells what a value is:

    {id}             one word
    {path:phrase}    words, with no end of a sentence among them
    {tail:text}      somebody's own text, which stays as it is
    {why:retold}     Viva's own words again
    {causes:list}    several of those, parted by commas or "and"; `clauses` joins them as parts of a sentence
    {files:names}    several phrases
    {n:number}, {id:run}, {path:file}, {end:time}, {limit:duration}, {rule:cron}

A template fits only if each value is of its kind.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from datetime import datetime
from functools import lru_cache
from gettext import GNUTranslations
from string import Formatter
from typing import NamedTuple

CONTEXT = "retold"  # of these messages in the catalog
_NESTED = ("retold", "list", "clauses")
_SHAPES = {"": r"\S*", "number": r"[\d,.]+", "run": r"x\w{6}", "file": r"[^./]*[./].*", "duration": r"\d\S*"}
KINDS = ("text", "phrase", "names", "time", "cron", *_NESTED, *_SHAPES)
LONGEST = 20_000  # characters
MOST_STEPS = 100  # for one text. Each looks once through the templates, and each of those through the text
_MOST_PLACES = 3
_TELLING = 10  # characters of a template's own
_NEEDS_SPACE = re.compile("[一-鿿][A-Za-z0-9`/]|[A-Za-z0-9`][一-鿿]")
_BREAK = re.compile(r"\. |\.$|; |\n")
_AND = re.compile(r", then |, and | and |, |\([^()]*\)")
_TIME = re.compile(r"(\w{3}) (\d\d) (\w{3}) (\d\d):(\d\d)")
_DURATION = re.compile(r"(?:(\d{1,9})d)?(?:(\d{1,9})h)?(?:(\d{1,9})m)?(?:([\d.]{1,9})s)?")


class Template(NamedTuple):
    words: list[str]  # before, between and after its values
    values: list[tuple[str, str]]  # the name and the kind of each
    translation: list[tuple[str, str | None]]  # words, and the name of the value that follows them

    def readings(self, text: str) -> Iterator[list[str]]:
        """Each value is as short as it can be. The first of several may also be longer."""
        first, *middle, last = self.words
        if len(text) < len(first) + len(last) or not (text.startswith(first) and text.endswith(last)):
            return
        inner = text[len(first) : len(text) - len(last)]
        if not middle:
            yield [inner]
            return
        for first_end in _places(middle[0], inner):
            found, rest = [inner[:first_end]], inner[first_end + len(middle[0]) :]
            for words in middle[1:]:
                if (at := rest.find(words)) < 0:
                    return
                found.append(rest[:at])
                rest = rest[at + len(words) :]
            yield [*found, rest]

    def claim(self) -> tuple[int, int]:
        """Of two that fit, the one with more words of its own is meant, or else the one that retells more."""
        return sum(map(len, self.words)), sum(kind in _NESTED for _, kind in self.values)

    def vouches_for(self, number: int) -> bool:
        """Whether its own words show that Viva wrote the sentence, even if this value is not known."""
        return bool(number or self.words[0]) and sum(map(len, self.words)) >= _TELLING


class Voice(NamedTuple):
    """What a language has beside its sentences."""

    stop: str
    semicolon: str
    comma: str
    between: str  # names
    units: list[str]  # days, hours, minutes and seconds
    time: Callable[[datetime], str]
    cron: Callable[[str], str | None]


def reteller(catalog: GNUTranslations, voice: Voice) -> Callable[[str], str]:
    fixed, by_start = {}, defaultdict(list)
    for key, translation in vars(catalog)["_catalog"].items():  # gettext has no call that lists messages
        if isinstance(key, str) and key.startswith(f"{CONTEXT}\x04"):
            source, target = (list(Formatter().parse(it)) for it in (key[len(CONTEXT) + 1 :], translation))
            kinds = {name: kind or "" for _, name, kind, _ in target}
            words = [each for each, *_ in source] + [""] * (source[-1][1] is not None)
            if values := [(name, kinds[name]) for _, name, _, _ in source if name is not None]:
                start = words[0][:2] if words[0][1:] else ""
                by_start[start].append(Template(words, values, [part[:2] for part in target]))
            else:
                fixed[words[0]] = translation
    for templates in by_start.values():
        templates.sort(key=Template.claim, reverse=True)

    @lru_cache(maxsize=1024)  # the workbench draws the same lines over and over
    def retell(text: str) -> str:
        return _Teller(fixed, by_start, voice).told(text) or text

    return lambda text: retell(text) if len(text) <= LONGEST else text


class _Teller:
    def __init__(self, fixed: dict[str, str], by_start: dict[str, list[Template]], voice: Voice) -> None:
        """The templates are listed by their first two characters, the wordiest first."""
        self._fixed, self._by_start, self._voice, self._steps = fixed, by_start, voice, MOST_STEPS

    def told(self, text: str) -> str | None:
        """One sentence or several. From the first that it does not know, the rest stays: that may be a quotation."""
        if not text or (whole := self._sentence(text, last=True)):
            return text and whole
        if text[0] == " ":
            return self.told(text.lstrip())
        for found in _BREAK.finditer(text):
            if self._steps <= 0:
                break
            head, mark, rest = text[: found.start()], found[0], text[found.end() :]
            said = self._sentence(f"{head}.", last=False) if mark[0] == "." else None
            if not said and (said := self._sentence(head, last=False)):
                said += self._voice.stop if mark[0] == "." else self._voice.semicolon if mark == "; " else mark
            if said:
                return said + (self.told(rest) or rest)
        said = self._sentence(f"{text}.", last=False)  # its full stop may have been taken off
        return said and said.removesuffix(self._voice.stop)

    def _sentence(self, text: str, last: bool) -> str | None:
        """Only the `last` of a text may end in a value that runs on over further sentences."""
        self._steps -= 1
        fixed, by_start = self._fixed, self._by_start
        if known := fixed.get(text) or (fixed.get(text.replace(" ", "_")) if len(text) < 40 else None):
            return known
        for template in (*by_start.get(text[:2], ()), *by_start.get("", ())):
            runs_on = not template.words[-1] and template.values[-1][1] in ("text", "retold")
            for values in template.readings(text) if self._steps > 0 and (last or not runs_on) else ():
                if said := self._fill(template, values):
                    return said
        return None

    def _fill(self, template: Template, values: list[str]) -> str | None:
        shown: dict[str | None, str] = {None: ""}
        # Those that are quick to refuse come first.
        for number in sorted(range(len(values)), key=lambda number: template.values[number][1] in _NESTED):
            (name, kind), value = template.values[number], values[number]
            said = self._value(kind, value)
            if said is None and not (kind == "retold" and template.vouches_for(number)):
                return None
            shown[name] = value if said is None else said
        return _spaced(part for words, name in template.translation for part in (words, shown[name]))

    def _value(self, kind: str, text: str) -> str | None:
        voice = self._voice
        if kind in ("time", "retold") and (moment := _moment(text)):
            return voice.time(moment)
        if kind == "cron":
            return _spaced(voice.cron(text) or "") or None
        if kind in ("text", "retold"):
            return text if kind == "text" else self.told(text)
        if kind == "time" or "\n" in text or "; " in text or ". " in text:
            return None
        if kind in _NESTED:
            parts = [text] if text in self._fixed else _items(text)
            items = [self.told(item) if re.search("[A-Za-z]", item) else item for item in parts]
            return None if None in items else (voice.between if kind == "list" else voice.comma).join(map(str, items))
        if kind == "duration" and (found := _DURATION.fullmatch(text)):
            return " ".join(f"{n} {unit}" for n, unit in zip(found.groups(), voice.units, strict=True) if n)
        if kind in _SHAPES and not re.fullmatch(_SHAPES[kind], text):
            return None
        return text.replace(", ", voice.between) if kind == "names" else text


def _places(words: str, text: str) -> Iterator[int]:
    """Where the words stand: the first few times, and the last."""
    at = -1
    for _ in range(_MOST_PLACES):
        if (at := text.find(words, at + 1)) < 0:
            return
        yield at
    if (last := text.rfind(words)) > at:
        yield last


def _spaced(parts: Iterable[str]) -> str:
    """A value may come out in either script, so the space between Chinese and Latin is settled here."""
    text = ""
    for part in filter(None, parts):
        if _NEEDS_SPACE.fullmatch(text[-1:] + part[0]):
            text += " "
        text += part
    return text


def _items(text: str) -> list[str]:
    """What stands in brackets is not parted."""
    items, start = [], 0
    for found in _AND.finditer(text):
        if found[0][0] != "(":
            items.append(text[start : found.start()])
            start = found.end()
    return [*items, text[start:]]


def _moment(text: str) -> datetime | None:
    """As `local_time` gives it, which leaves the year out. Any year with that weekday will do."""
    for year in range(2000, 2028) if _TIME.fullmatch(text) else ():
        with suppress(ValueError):
            moment = datetime.strptime(f"{year} {text}", "%Y %a %d %b %H:%M")
            if text.startswith(f"{moment:%a}"):
                return moment
    return None
