"""The folder of an export, for as long as it is being written."""

import fcntl
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from vivad.archive.lines import ATTACHMENTS, MANIFEST
from vivad.git.layout import remove_tree
from vivad.model.errors import VivaError

_UNFINISHED = ".viva-unfinished"
_WRITTEN = {MANIFEST, ATTACHMENTS, "records", "README.md", "knowledge.md", "members", "skills"}


@contextmanager
def claimed(folder: Path) -> Iterator[None]:
    """It must be new, empty, or hold only an export that was cut short, which is then begun again."""
    marker = folder / _UNFINISHED
    replaceable = {_UNFINISHED, *_WRITTEN} if marker.is_file() else set()
    if folder.exists() and (not folder.is_dir() or {each.name for each in folder.iterdir()} - replaceable):
        raise VivaError("CONFLICT", f"{folder} is not an empty folder", "Name a new folder, or an empty one.")
    with ExitStack() as held:
        try:
            folder.mkdir(parents=True, exist_ok=True)
            folder.chmod(0o700)
            fcntl.flock(held.enter_context(marker.open("ab")), fcntl.LOCK_EX | fcntl.LOCK_NB)
            _clear(folder)
            (folder / "records").mkdir()
        except BlockingIOError:
            raise VivaError("CONFLICT", f"an export to {folder} is under way", "Wait for it to end.") from None
        except OSError as error:
            message = f"{folder} cannot be written: {error.strerror}"
            raise VivaError("UNAVAILABLE", message, "Name another folder.") from None
        try:
            yield
        except Exception:
            _clear(folder)
            marker.unlink()
            raise
        marker.unlink()


def _clear(folder: Path) -> None:
    for name in sorted(_WRITTEN, key=lambda name: name != MANIFEST):  # without that, the rest is no export
        remove_tree(folder / name)
