"""Settings and catalogs."""

import asyncio
import difflib
from collections.abc import Callable
from typing import Any

import msgspec

from vivad.agents.catalog.files import Catalogs
from vivad.agents.catalog.probe import probe
from vivad.api.call import Call
from vivad.api.command import handles
from vivad.model.errors import VivaError
from vivad.model.options import Arguments
from vivad.model.redaction import redact
from vivad.model.settings import SETTINGS, Setting
from vivad.protocol.command import reply_from
from vivad.protocol.config import CATALOG, GET, LIST, SET, Assignment, CatalogName, Key, SettingChanged, SettingView
from vivad.store.store import Store
from vivad.system.component import component


@component
class ConfigHandlers:
    store: Store
    environ: dict[str, str]
    catalogs: Catalogs
    setting_notes: dict[str, Callable[[Any], str | None]]

    @handles(LIST)
    def list_settings(self, call: Call, args: Arguments) -> list[SettingView]:
        return [self._view(SETTINGS[key]) for key in sorted(SETTINGS)]

    @handles(GET)
    def get(self, call: Call, args: Key) -> SettingView:
        return self._view(_setting(args.key))

    @handles(SET)
    def set_(self, call: Call, args: Assignment) -> SettingChanged:
        setting = _setting(args.key)
        self.store.settings.change(setting, value := setting.parse(args.value))
        note = note_on(value) if (note_on := self.setting_notes.get(setting.key)) else None
        return reply_from(SettingChanged, setting, value=value, note=note)

    @handles(CATALOG)
    async def catalog(self, call: Call, args: CatalogName) -> list[dict[str, Any]]:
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

    def _view(self, setting: Setting[Any]) -> SettingView:
        return reply_from(SettingView, setting, value=self.store.settings[setting])


def _setting(key: str) -> Setting[Any]:
    if key not in SETTINGS:
        like = difflib.get_close_matches(key, SETTINGS, 1)
        hint = f"Did you mean {like[0]}?" if like else "See `vivactl config list`."
        raise VivaError("NOT_FOUND", f"there is no setting {key[:80]!r}", hint)
    return SETTINGS[key]
