"""The attached files of an export's tasks and schedules. Each has a record with its digest."""

import hashlib
import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from vivad.archive.lines import ATTACHMENTS
from vivad.model.options import MOST_ATTACHED_BYTES
from vivad.store.bulk import Row
from vivad.system.private import replace_privately
from vivad.system.untrusted import read_regular

_NAME = re.compile(r"[0-9a-f]{16}/(?!\.\.?$)[^/\0]+")
_LARGEST = 2 * MOST_ATTACHED_BYTES  # A mask may be longer than its secret.


def named_by(table: str, row: Row) -> list[str]:
    paths = row["attachments"] if table == "tasks" else row["terms"].get("attach", []) if table == "schedules" else []
    return ["/".join(Path(path).parts[-2:]) for path in paths]


def copy_out(source: Path, export: Path, names: Iterable[str], mask: Callable[[str, bytes], bytes]) -> Iterator[Row]:
    """Those that have not expired."""
    for name in names:
        if _NAME.fullmatch(name) and (content := read_regular(source / name, _LARGEST)) is not None:
            _write(export / ATTACHMENTS / name, content := mask(name, content))
            yield {"path": name, "sha256": hashlib.sha256(content).hexdigest()}


def content_of(export: Path, row: Row) -> bytes:
    """Raises ValueError unless it is the file that was exported."""
    if not _NAME.fullmatch(name := str(row.get("path"))):
        raise ValueError("the path is not that of an attachment")
    content = read_regular(export / ATTACHMENTS / name, _LARGEST)
    if content is None or hashlib.sha256(content).hexdigest() != row.get("sha256"):
        raise ValueError(f"{ATTACHMENTS}/{name} is missing or changed")
    return content


def copy_in(export: Path, row: Row, target: Path) -> None:
    content = content_of(export, row)
    _write(target / row["path"], content)


def _write(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    replace_privately(path, content)
