"""The values of the owner's settings."""

from collections.abc import Callable
from functools import partial

import msgspec

from vivad.model.settings import Setting, T
from vivad.protocol.events import ConfigChanged
from vivad.store.journal import Journal
from vivad.store.transactions import Transactions


class Settings:
    def __init__(self, store: Transactions, journal: Journal) -> None:
        self._store, self._journal = store, journal
        self.on_change: list[Callable[[], None]] = []
        self._values = {key: msgspec.json.decode(value) for key, value in self._store.execute("SELECT * FROM settings")}

    def __getitem__(self, setting: Setting[T]) -> T:
        value: T = self._values.get(setting.key, setting.default)
        return value

    def put(self, setting: Setting[T], value: T) -> None:
        self._store.execute("REPLACE INTO settings VALUES (?, ?)", setting.key, msgspec.json.encode(value).decode())
        self._store.after_commit(partial(self._values.__setitem__, setting.key, value))

    def change(self, setting: Setting[T], value: T) -> None:
        """As the owner does: on record, and with all that follows the setting told."""
        self._journal.append(ConfigChanged(key=setting.key, was=self[setting], to=value))
        self.put(setting, value)
        self.announce()

    def announce(self) -> None:
        """In the transaction that changes a setting or a member."""
        for listener in self.on_change:
            self._store.after_commit(listener)
