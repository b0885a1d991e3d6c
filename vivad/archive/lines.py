"""JSON Lines in which each line carries its own checksum, so that damage has a line number."""

import zlib
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Annotated, Any

import msgspec

from vivad.model.errors import VivaError
from vivad.store.database import VERSION

LONGEST_LINE = 32 << 20  # a skill's largest file, in base64, is well within it
MANIFEST = "manifest.json"
CATALOG = "catalog"
ATTACHMENTS = "attachments"
FORMAT = 1
_CHECK = b',"_check":"%08x"}'


class Manifest(msgspec.Struct, kw_only=True):
    format: int = FORMAT  #: The version of this format.
    schema: Annotated[int, msgspec.Meta(ge=9)] = 9  #: Its last migration. Release 0.1.0 did not say.
    version: str  #: The release that wrote it.
    created_at: str  #: When.
    home: str  #: The home that it came from.
    member: str | None  #: Whose it is, if it is one member's.
    records: dict[str, int]  #: How many each table has.
    masked: dict[str, int]  #: In how many of them a secret was masked.
    masked_fields: list[str] = []  #: The fields that were masked.


def file_of(folder: Path, table: str) -> Path:
    return folder / "records" / f"{table}.jsonl"


def write_lines(path: Path, rows: Iterable[object]) -> int:
    """Each line ends in `,"_check":"1a2b3c4d"}`: the CRC-32 of the line's bytes before that.

    The sum starts from the record's number in its file, counted from 1: `zlib.crc32(bytes, number)`. So a changed, lost
    or repeated line is found at its place. A BOM, CRLF and blank lines do no harm.
    """
    count = 0
    with path.open("xb") as file:
        for count, row in enumerate(rows, 1):
            fields = msgspec.json.encode(row)[:-1]
            file.write(fields + _CHECK % zlib.crc32(fields, count) + b"\n")
    return count


def read_lines(path: Path, expected: int, take: Callable[[dict[str, Any]], object]) -> None:
    """Give each record to `take`, which raises ValueError to refuse it."""
    if not path.is_file():
        raise damaged(path, 1, "the file is missing")
    number = count = 0
    with path.open("rb") as file:
        while line := file.readline(LONGEST_LINE):
            number += 1
            if line := line.removeprefix(b"\xef\xbb\xbf").strip():
                count += 1
                try:
                    take(_checked(line, count, expected))
                except (ValueError, OverflowError, RecursionError, msgspec.MsgspecError) as error:
                    raise damaged(path, number, str(error)) from None
    if count < expected:
        raise damaged(path, number + 1, f"the file ends after {count} of its {expected} records")


def read_manifest(folder: Path) -> Manifest:
    path = folder / MANIFEST
    if not path.is_file():
        hint = "Give a folder that `vivactl export` or `vivactl member export` has finished writing."
        raise VivaError("NOT_FOUND", f"{path} is missing, so this is no export", hint)
    found: list[Manifest] = []
    read_lines(path, 1, lambda row: found.append(msgspec.convert(row, Manifest)))
    if found[0].format != FORMAT or found[0].schema > VERSION:
        message = f"{path}:1: it was written by Viva {found[0].version[:40]}"
        raise VivaError("INVALID", message, "Upgrade Viva to read it.")
    return found[0]


def damaged(path: Path, line: int, cause: str) -> VivaError:
    return VivaError("INVALID", f"{path}:{line}: {cause[:300]}", "Nothing was imported. Copy or make the export again.")


def _checked(line: bytes, count: int, expected: int) -> dict[str, Any]:
    row = msgspec.json.decode(line, type=dict[str, Any])
    if count > expected:
        raise ValueError(f"the file should have only {expected} records")
    # The record's number seeds the sum, so a line that is lost or moved shows too.
    if not line.endswith(_CHECK % zlib.crc32(line[: -len(_CHECK % 0)], count)):
        raise ValueError("the line does not match its checksum: it was changed, or a line before it is missing")
    del row["_check"]
    return row
