"""Who works."""

from typing import Annotated, ClassVar, Literal

from msgspec import Meta, Struct

from vivad.model.errors import VivaError
from vivad.model.record import Record

Mode = Literal["read_only", "write"]
LONGEST_NAME = 64
Note = Annotated[str, Meta(max_length=10_000)]


class Member(Record, kw_only=True):
    table: ClassVar[str] = "members"
    letter: ClassVar[str] = "m"
    caseless: ClassVar[bool] = True

    name: str
    role: str
    engine: str
    tools: list[str]
    notes: str
    created_at: str
    retired_at: str | None = None


class Actor(Struct, frozen=True):
    """Who did something. A worker's id is its execution's, and a channel's is its name."""

    kind: Literal["user", "worker", "schedule", "channel", "viva"]
    id: str


OWNER = Actor("user", "owner")
VIVA = Actor("viva", "vivad")


def check_name(name: str) -> str:
    """A name must be typeable as one argument, and as one item of a list with commas."""
    fits = 0 < len(name) <= LONGEST_NAME
    if not fits or not name.isprintable() or name != name.strip() or name[0] == "-" or "," in name:
        raise VivaError(
            "INVALID",
            f"{name[:80]!r} cannot be a name",
            f"Use 1 to {LONGEST_NAME} printable characters, with no comma, no leading `-` and no space at either end.",
        )
    return name
