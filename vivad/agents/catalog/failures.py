"""The entries of the table of failures."""

import re
from collections.abc import Iterable
from functools import cache
from typing import Annotated, Literal

import msgspec
from msgspec import Meta

from vivad.agents.catalog.records import CatalogRecord, Name, Word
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
    """It fits an error that has any of its words, statuses or codes. docs/outcomes.md describes each field."""

    id: Name
    reason: Reason
    words: list[Word] = []
    statuses: list[int] = []
    codes: list[Word] = []
    scope: Literal["account", "model"] = "account"
    cause: Word | None = None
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
