"""The shipped catalogs with the owner's files laid over them."""

import json
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, Generic, TypeVar

import msgspec

from vivad.agents.catalog.failures import Failure, owners_first
from vivad.agents.catalog.fields import IN_WORDS, CatalogRecord
from vivad.agents.catalog.records import Catalog, Engine, Provider, Role, Worker
from vivad.model.errors import VivaError, is_shortage
from vivad.model.shipped import shipped
from vivad.system.private import replace_privately

MAX_BYTES = 1 << 20
MAX_DEPTH = 20

_T = TypeVar("_T", bound=CatalogRecord)
_Fields = dict[str, dict[str, Any]]


class Catalogs:
    def __init__(self, config_folder: Path, on_change: Callable[[Catalog], object] = id) -> None:
        self._on_change = on_change
        self._roles = _CatalogFile(config_folder, "roles", "id", Role)
        self._engines = _CatalogFile(config_folder, "engines", "id", Engine)
        self._workers = _CatalogFile(config_folder, "workers", "name", Worker)
        self._failures = _CatalogFile(config_folder, "failures", "id", Failure)
        self._providers = _CatalogFile(config_folder, "providers", "id", Provider)
        self._catalog = Catalog({}, {}, {})
        self.current()

    def current(self) -> Catalog:
        """The catalog in force. It is the same object for as long as no file changes."""
        if self._roles.refresh() | self._engines.refresh() | self._workers.refresh() | self._providers.refresh():
            self._catalog = Catalog(
                self._roles.entries, self._engines.entries, self._workers.entries, self._providers.entries
            )
            self._on_change(self._catalog)
        return self._catalog

    def failures(self) -> list[Failure]:
        """The table of failures in force, in the order in which it is read."""
        self._failures.refresh()
        return owners_first(self._failures.entries.values())

    @property
    def problem(self) -> VivaError | None:
        """What was wrong with the owner's files at the last `current()`."""
        self._failures.refresh()
        files = (self._roles, self._engines, self._workers, self._providers, self._failures)
        return next((file.problem for file in files if file.problem), None)


class _CatalogFile(Generic[_T]):
    def __init__(self, folder: Path, kind: str, key: str, record: type[_T]) -> None:
        self._kind, self._key, self._record = kind, key, record
        self._path = folder / f"{kind}.json"
        self._last_good = folder / f".{kind}.last-good.json"
        self._shipped = self._fields((shipped("config") / self._path.name).read_bytes())
        self._seen: tuple[int, ...] | None = None
        self.problem: VivaError | None = None
        self.entries = self._entries(None)
        with suppress(OSError, ValueError):
            self.entries = self._entries(_read(self._last_good))

    def refresh(self) -> bool:
        """Read the owner's file if it changed, and say whether it did."""
        try:
            stat = self._path.stat()
            seen: tuple[int, ...] = (stat.st_ino, stat.st_size, stat.st_ctime_ns)
        except OSError as error:
            seen = (error.errno or 0,)
        if seen == self._seen:
            return False
        self._seen = seen
        try:
            data = _read(self._path)
            self.entries, self.problem = self._entries(data), None
        except (OSError, ValueError) as error:
            self._seen = None if is_shortage(error) else seen
            hint = "Correct the file. Until then the last good catalog stays in force."
            self.problem = VivaError("INVALID", f"{self._path}: {error}", hint)
        else:
            self._remember(data)
        return True

    def _remember(self, data: bytes | None) -> None:
        # The folder may be read-only, as when it comes from a dotfiles store; the catalog works all the same.
        with suppress(OSError):
            if data is None:
                self._last_good.unlink(missing_ok=True)
            else:
                replace_privately(self._last_good, data)  # an engine's `env` may hold a key

    def _entries(self, data: bytes | None) -> dict[str, _T]:
        own = {} if data is None else self._fields(data)
        entries = {}
        for key in self._shipped | own:
            base = self._shipped.get(key, {})
            fields = base | own.get(key, {})
            if "env" in base and isinstance(fields["env"], dict):  # one more variable must not cost the others
                fields["env"] = base["env"] | fields["env"]
            try:
                entries[key] = msgspec.convert(fields, self._record)
                msgspec.json.encode(fields)  # JSON can spell half a surrogate pair, which no reply could carry
            except (msgspec.ValidationError, UnicodeError) as error:
                raise ValueError(f"entry {key!r}: {_plainly(str(error))}") from None
        return entries

    def _fields(self, data: bytes) -> _Fields:
        document = _decode(data)
        if not isinstance(document, dict) or not isinstance(document.get(self._kind), list):
            raise ValueError(f'expected {{"{self._kind}": [...]}}')
        fields: _Fields = {}
        for number, entry in enumerate(document[self._kind], 1):
            if not isinstance(entry, dict) or not isinstance(key := entry.get(self._key), str):
                raise ValueError(f"entry {number}: expected an object with a string in field `{self._key}`")
            if key in fields:
                raise ValueError(f"entry {number}: field `{self._key}` repeats {key!r}")
            fields[key] = entry
        return fields


def checked(fields: dict[str, Any], record: type[_T]) -> _T:
    """For an entry that is about to be written."""
    try:
        return msgspec.convert(fields, record)
    except msgspec.ValidationError as error:
        raise VivaError("INVALID", _plainly(str(error)), "Nothing was added. Correct it, and try again.") from None


def _plainly(error: str) -> str:
    for pattern, words in IN_WORDS.items():
        error = error.replace(f"`str` matching regex {pattern!r}", words)
    return error.replace("at `$.", "in field `").replace("in `$.", "in field `")


def _read(path: Path) -> bytes | None:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except FileNotFoundError:
        return None
    if len(data) > MAX_BYTES:
        raise ValueError(f"the file is larger than {MAX_BYTES >> 20} MiB")
    return data


def _decode(data: bytes) -> object:
    too_deep = ValueError(f"the file nests deeper than {MAX_DEPTH} levels")
    try:
        document = json.loads(data.strip() or "null")
    except RecursionError:
        raise too_deep from None
    level = [document]
    for _ in range(MAX_DEPTH):
        containers = (item.values() if isinstance(item, dict) else item for item in level if type(item) in (dict, list))
        level = [child for container in containers for child in container]
    if level:
        raise too_deep
    return document
