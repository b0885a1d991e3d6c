"""What the owner reads, in the owner's language. JSON, codes and records stay in English.

A client's `spoken()` follows each reply of the daemon, once it has called `vivactl.client.follow_owners_language`, as a
channel's process has. The daemon itself speaks English, except within `speaking(OwnersLanguage.current)`.
"""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache, partial
from typing import TYPE_CHECKING, Literal
from unicodedata import combining, east_asian_width

if TYPE_CHECKING:  # English needs no catalog, and `vivactl status` no slow import
    from datetime import datetime
    from gettext import GNUTranslations

Language = Literal["en", "zh"]
_of_process: Language = "en"
_spoken: ContextVar[Language | None] = ContextVar("language", default=None)


def locale_of(environ: Mapping[str, str]) -> str:
    """The names of the locales for messages, best first and parted by colons."""
    if environ.get("LC_ALL") in ("C", "POSIX"):  # how a script asks for no translation
        return "C"
    return next(filter(None, map(environ.get, ("LANGUAGE", "LC_ALL", "LC_MESSAGES", "LANG"))), "C")[:200]


def language_of(locale: str) -> Language | None:
    """None for a locale such as C.UTF-8, which names no language."""
    names = [name.partition(".")[0].replace("-", "_").partition("_")[0].lower() for name in locale.split(":")]
    if next((name for name in names if name in ("en", "zh")), None) == "zh":
        return "zh"
    return "en" if set(names) - {"", "c", "posix"} else None


def use_language(language: Language) -> None:
    """For a client, in all its threads."""
    global _of_process
    _of_process = language


@contextmanager
def speaking(language: Language) -> Iterator[None]:
    """For one message or one page."""
    token = _spoken.set(language)
    try:
        yield
    finally:
        _spoken.reset(token)


def spoken() -> Language:
    return _spoken.get() or _of_process


def tr(message: str, /, **values: object) -> str:
    """`message` is a literal, whole sentence or label, with `{name}` for each value."""
    return (message if spoken() == "en" else _catalog(spoken()).gettext(message)).format(**values)


def trn(one: str, many: str, n: int, /, **values: object) -> str:
    """As `tr`, where the words depend on the number `{n}`."""
    message = (one if n == 1 else many) if spoken() == "en" else _catalog(spoken()).ngettext(one, many, n)
    return message.format(n=n, **values)


def trc(context: str, message: str, /, **values: object) -> str:
    """As `tr`, for words that mean something else in another place."""
    return (message if spoken() == "en" else _catalog(spoken()).pgettext(context, message)).format(**values)


def marked(message: str, /) -> str:
    """A literal in a table that is made at import. Give it to `tr` where it is shown."""
    return message


def english(sentence: str, /) -> str:
    """Marks a literal or an f-string that is stored or sent in English, so that `retold` knows it."""
    return sentence


def retold(sentence: str | None, /) -> str:
    """What the daemon gave in `english`, such as a hint, a verdict, a state or why a run waits, as the reader speaks.

    Never for the text of a user or an agent. What it does not know stays as it is.
    """
    if not sentence or spoken() == "en":
        return sentence or ""
    return _reteller(spoken())(sentence)


def notice_text(kind: str, text: str) -> str:
    """A question is in the agent's own words."""
    return text if kind == "question" else retold(text)


def commas(parts: Iterable[str | None]) -> str:
    """Clauses, less the empty ones."""
    return tr(", ").join(filter(None, parts))


def semicolons(parts: Iterable[str | None]) -> str:
    return tr("; ").join(filter(None, parts))


def sentences(parts: Iterable[str | None]) -> str:
    return (" " if spoken() == "en" else "").join(filter(None, parts))


def names(parts: Iterable[str]) -> str:
    """Things of one kind, such as files."""
    return trc("between names", ", ").join(parts)


def colon(label: object, text: object) -> str:
    return tr("{label}: {text}", label=label, text=text)


def dated(moment: "datetime", form: str) -> str:
    """`form` is strftime's, and translated. The process has no locale for times, and not every libc knows `%-d`."""
    if spoken() != "en":
        weekday = tr("Mon Tue Wed Thu Fri Sat Sun").split()[moment.weekday()]
        form = form.replace("%a", weekday).replace("%-m", str(moment.month)).replace("%-d", str(moment.day))
    return moment.strftime(form)


def width(text: str) -> int:
    """In a terminal's columns."""
    if text.isascii():
        return len(text)
    return sum(0 if combining(char) else 2 if east_asian_width(char) in "WF" else 1 for char in text)


def padded(text: str, room: int) -> str:
    return text + " " * (room - width(text))


@cache
def _reteller(language: Language) -> Callable[[str], str]:
    from vivad.model.cron_words import retold_rule
    from vivad.model.retelling import Voice, reteller

    marks, units = (tr(". "), tr("; "), tr(", "), names(("", ""))), tr("days hours minutes seconds").split()
    cron = partial(retold_rule, tr=tr, comma=marks[-1])
    voice = Voice(*marks, units, lambda moment: dated(moment, tr("%a %d %b %H:%M")), cron)
    return reteller(_catalog(language), voice)


@cache
def _catalog(language: Language) -> "GNUTranslations":
    """scripts/translations.py compiles it."""
    import gettext

    return gettext.translation("viva", os.path.join(os.path.dirname(__file__), "locale"), [language])
