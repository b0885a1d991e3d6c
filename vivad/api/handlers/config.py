"""Settings and catalogs."""

import asyncio
import difflib
from collections.abc import Callable
from typing import Any, Literal

import msgspec

from vivad.agents.catalog.files import Catalogs
from vivad.agents.catalog.probe import probe
from vivad.api.call import Call
from vivad.api.command import command
from vivad.model.errors import VivaError
from vivad.model.options import Arguments
from vivad.model.redaction import redact
from vivad.model.settings import SETTINGS, Setting
from vivad.protocol.events import ConfigChanged
from vivad.store.store import Store
from vivad.system.component import component


class Key(Arguments):
    key: str


class Assignment(Key):
    value: str | float | int | bool | None


class CatalogName(Arguments):
    name: Literal["roles", "engines", "workers"]


@component
class ConfigHandlers:
    store: Store
    environ: dict[str, str]
    catalogs: Catalogs
    setting_notes: dict[str, Callable[[Any], str | None]]

    @command("config.list")
    def list_settings(self, call: Call, args: Arguments) -> list[dict[str, Any]]:
        """Every setting, with its value and what it means."""
        return [self._view(SETTINGS[key]) for key in sorted(SETTINGS)]

    @command("config.get")
    def get(self, call: Call, args: Key) -> dict[str, Any]:
        """One setting."""
        return self._view(_setting(args.key))

    @command("config.set", changes=True)
    def set_(self, call: Call, args: Assignment) -> dict[str, Any]:
        """Change a setting. It takes effect at once."""
        setting = _setting(args.key)
        return self.change_setting(setting, setting.parse(args.value))

    def change_setting(self, setting: Setting[Any], value: object) -> dict[str, Any]:
        self.store.journal.append(ConfigChanged(key=setting.key, was=self.store.settings[setting], to=value))
        self.store.settings.put(setting, value)
        self.store.settings.announce()
        note = note_on(value) if (note_on := self.setting_notes.get(setting.key)) else None
        return self._view(setting) | {"value": value, "note": note}

    @command("catalog")
    async def catalog(self, call: Call, args: CatalogName) -> list[dict[str, Any]]:
        """The roles, the engines, or the workers with what is installed of each."""
        current = self.catalogs.current()
        if self.catalogs.problem:
            raise self.catalogs.problem
        entries: list[dict[str, Any]] = msgspec.to_builtins(list(getattr(current, args.name).values()))
        for entry in entries if args.name == "engines" else ():
            entry["env"] = {name: redact(value, self.store.secrets) for name, value in entry["env"].items()}
        if args.name == "workers":
            probes = await asyncio.gather(*(probe(worker, self.environ) for worker in current.workers.values()))
            for entry, found in zip(entries, probes, strict=True):
                path = str(found.path) if found.path else None
                entry |= {
                    "available": not found.problem,
                    "path": path,
                    "version": found.version,
                    "problem": found.problem,
                }
        return entries

    def _view(self, setting: Setting[Any]) -> dict[str, Any]:
        return {
            "key": setting.key,
            "value": self.store.settings[setting],
            "default": setting.default,
            "about": setting.about,
        }


def _setting(key: str) -> Setting[Any]:
    if key not in SETTINGS:
        like = difflib.get_close_matches(key, SETTINGS, 1)
        hint = f"Did you mean {like[0]}?" if like else "See `vivactl config list`."
        raise VivaError("NOT_FOUND", f"there is no setting {key[:80]!r}", hint)
    return SETTINGS[key]
