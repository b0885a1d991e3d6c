"""The owner's settings. Each is declared beside the code that reads it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, Generic, TypeVar

import msgspec

from vivad.model.errors import VivaError
from vivad.store.transactions import Transactions

T = TypeVar("T")
SETTINGS: dict[str, "Setting[Any]"] = {}
_WORDS = {"on": "true", "yes": "true", "off": "false", "no": "false"}


@dataclass
class Setting(Generic[T]):
    key: str
    type: Any  # anything that msgspec can convert to; with `| None`, "none" unsets it
    default: T
    about: str
    check: Callable[[T], object] | None = None  # raises VivaError for a bad value

    def __post_init__(self) -> None:
        SETTINGS[self.key] = self

    def parse(self, given: object) -> T:
        if isinstance(given, str):
            given = None if given.lower() in ("none", "null") else given
            given = _WORDS.get(str(given).lower(), given) if self.type is bool else given
        try:
            value: T = msgspec.convert(given, self.type, strict=False)
        except msgspec.ValidationError as error:
            raise VivaError("INVALID", f"{self.key} cannot be {given!r}: {error}", self.about) from None
        if self.check and value is not None:
            self.check(value)
        return value


class Settings:
    def __init__(self, store: Transactions) -> None:
        self._store = store
        self.on_change: list[Callable[[], None]] = []
        self._values = {key: msgspec.json.decode(value) for key, value in self._store.execute("SELECT * FROM settings")}

    def __getitem__(self, setting: Setting[T]) -> T:
        value: T = self._values.get(setting.key, setting.default)
        return value

    def put(self, setting: Setting[T], value: T) -> None:
        self._store.execute("REPLACE INTO settings VALUES (?, ?)", setting.key, msgspec.json.encode(value).decode())
        self._store.after_commit(partial(self._values.__setitem__, setting.key, value))

    def announce(self) -> None:
        """In the transaction that changes a setting or a member."""
        for listener in self.on_change:
            self._store.after_commit(listener)
