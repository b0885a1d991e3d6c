"""What the owner reads, in the owner's language. JSON, codes and records stay in English."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:  # English needs no catalog, and `vivactl status` no slow import
    from gettext import NullTranslations

Language = Literal["en", "zh"]
_of_process: Language = "en"
_spoken: ContextVar[Language | None] = ContextVar("language", default=None)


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


@cache
def _catalog(language: Language) -> "NullTranslations":
    import gettext

    return gettext.translation("viva", os.path.join(os.path.dirname(__file__), "locale"), [language], fallback=True)
