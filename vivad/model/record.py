"""What all stored records share."""

import os
from datetime import UTC, datetime
from typing import ClassVar

from msgspec import Struct

from vivad.model.language import dated, tr

_ALPHABET = "23456789abcdefghjkmnpqrstuvwxyz"  # nothing that reads like another character


class Record(Struct, kw_only=True):
    """A row of `table`, with a column for each field. Its id starts with `letter`, so an id tells its kind."""

    table: ClassVar[str]
    letter: ClassVar[str] = ""
    caseless: ClassVar[bool] = False  # its name may be given in any case

    id: str


def random_id(letter: str, length: int = 6) -> str:
    return letter + "".join(_ALPHABET[byte % len(_ALPHABET)] for byte in os.urandom(length))


def stamp(seconds: float | None = None) -> str:
    """A moment, by default now, as it is stored: ISO 8601 in UTC, which sorts as text."""
    moment = datetime.now(UTC) if seconds is None else datetime.fromtimestamp(seconds, UTC)
    return moment.isoformat(timespec="milliseconds")


def seconds_of(moment: str) -> float:
    return datetime.fromisoformat(moment).timestamp()


def local_time(moment: str) -> str:
    """A stored moment as a sentence for the owner gives it."""
    return dated(datetime.fromisoformat(moment).astimezone(), tr("%a %d %b %H:%M"))
