"""Export and import."""

from msgspec import Struct

from vivad.model.options import Arguments
from vivad.protocol.command import Command


class Export(Arguments):
    path: str | None = None
    member: str | None = None


class Exported(Struct):
    path: str
    member: str | None
    records: dict[str, int]  # by table
    masked: dict[str, int]
    masked_fields: list[str]


class Import(Arguments):
    path: str


class Imported(Struct):
    member: str | None
    records: dict[str, int]
    lacking: list[str]
    paused: bool
    started_at: str  # of the daemon that answers, to tell it from the one that follows
    masked_fields: list[str]


EXPORT = Command(
    "export",
    Export,
    Exported,
    "Write the whole home, or one member, to a new folder as JSON Lines and Markdown, without secrets.",
    tool=False,
)
IMPORT = Command(
    "import",
    Import,
    Imported,
    "Read an export into this home, which must be empty. The daemon then starts afresh, with its queue paused.",
    changes=True,
    tool=False,
)
