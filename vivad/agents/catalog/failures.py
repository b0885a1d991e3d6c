"""The entries of the table of failures."""

import re
from collections.abc import Iterable
from functools import cache
from typing import Annotated, Literal

import msgspec
from msgspec import Meta

from vivad.agents.catalog.fields import CatalogRecord, Name, Word
from vivad.model.shipped import shipped

Reason = Literal[
    "overloaded",
    "rate_limited",
    "auth_failed",
    "network_unreachable",
    "model_unavailable",
    "context_full",
    "agent_error",
]


class Failure(CatalogRecord, frozen=True):
    """What an error means. The first entry with any of its words, statuses or codes decides.

    Your new entries are read before the shipped ones, and apply to runs that start afterwards. A file with a mistake is
    named in `status`.
    """

    id: Name  #: A shipped one changes that entry.
    reason: Reason  #: The run's `failure_reason`.
    words: list[Word] = []  #: Regular expressions, of any case. The shipped ones know English and Chinese.
    statuses: list[int] = []  #: HTTP statuses.
    codes: list[Word] = []  #: The CLI's own names for errors.
    scope: Literal["account", "model"] = "account"  #: `model` holds only the engines with the run's model.
    cause: Word | None = None  #: A sentence that leads the run's `detail`.
    #: The zone, in hours, of a reset time that names none. By default local time.
    utc_offset: Annotated[float, Meta(ge=-12, le=14)] | None = None

    def __post_init__(self) -> None:
        for pattern in self.words:
            try:
                re.compile(pattern, re.IGNORECASE)
            except (re.error, OverflowError, RecursionError) as error:
                raise ValueError(f"{pattern!r:.80} in `words` is no regular expression: {error}") from None


@cache
def shipped_failures() -> list[Failure]:
    table = (shipped("config") / "failures.json").read_bytes()
    return msgspec.json.decode(table, type=dict[str, list[Failure]])["failures"]


def owners_first(table: Iterable[Failure]) -> list[Failure]:
    known = {each.id for each in shipped_failures()}
    return sorted(table, key=lambda each: each.id in known)
