"""What the owner reads, in the owner's language. JSON, codes and records stay in English.

A client's `spoken()` follows each reply of the daemon, once it has called `vivactl.client.follow_owners_language`, as a
channel's process has. The daemon itself speaks English, except within `speaking(OwnersLanguage.current)`.
"""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:  # English needs no catalog, and `vivactl status` no slow import
    from gettext import NullTranslations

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


def marked(message: str, /) -> str:
    """A literal in a table that is made at import. Give it to `tr` where it is shown."""
    return message


def said(sentence: str, /) -> str:
    """Marks a literal or an f-string that is stored or sent in English, so that `retold` knows it."""
    return sentence


def retold(sentence: str | None, /) -> str:
    """What the daemon `said`, such as a notice's text or hint, a verdict, or why a run waits, in the spoken language.

    Never for the text of a user or an agent. What it does not know stays as it is.
    """
    return sentence or ""


@cache
def _catalog(language: Language) -> "NullTranslations":
    import gettext

    return gettext.translation("viva", os.path.join(os.path.dirname(__file__), "locale"), [language], fallback=True)
