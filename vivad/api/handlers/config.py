"""Settings and catalogs."""

import asyncio
import difflib
from typing import Any, Literal

import msgspec

from vivad.agents.catalog.probe import probe
from vivad.api.call import Call
from vivad.api.command import command
from vivad.model.errors import VivaError
from vivad.model.options import Arguments
from vivad.model.redaction import redact
from vivad.store.settings import SETTINGS, Setting
from vivad.viva import Viva


class Key(Arguments):
    key: str


class Assignment(Key):
    value: str | float | int | bool | None


class CatalogName(Arguments):
    name: Literal["roles", "engines", "workers"]


@command("config.list")
def list_settings(call: Call, args: Arguments) -> list[dict[str, Any]]:
    """Every setting, with its value and what it means."""
    return [_view(call.viva, SETTINGS[key]) for key in sorted(SETTINGS)]


@command("config.get")
def get(call: Call, args: Key) -> dict[str, Any]:
    """One setting."""
    return _view(call.viva, _setting(args.key))


@command("config.set", changes=True)
def set_(call: Call, args: Assignment) -> dict[str, Any]:
    """Change a setting. It takes effect at once."""
    setting = _setting(args.key)
    return change_setting(call.viva, setting, setting.parse(args.value))


def change_setting(viva: Viva, setting: Setting[Any], value: object) -> dict[str, Any]:
    viva.journal.append("config.changed", key=setting.key, **{"from": viva.settings[setting], "to": value})
    viva.settings.put(setting, value)
    viva.reconfigure()
    note = setting.note(viva, value) if setting.note else None
    return _view(viva, setting) | {"value": value, "note": note}


@command("catalog")
async def catalog(call: Call, args: CatalogName) -> list[dict[str, Any]]:
    """The roles, the engines, or the workers with what is installed of each."""
    viva = call.viva
    current = viva.catalog()
    if viva.catalogs.problem:
        raise viva.catalogs.problem
    entries: list[dict[str, Any]] = msgspec.to_builtins(list(getattr(current, args.name).values()))
    for entry in entries if args.name == "engines" else ():
        entry["env"] = {name: redact(value, viva.secrets) for name, value in entry["env"].items()}
    if args.name == "workers":
        probes = await asyncio.gather(*(probe(worker, viva.environ) for worker in current.workers.values()))
        for entry, found in zip(entries, probes, strict=True):
            path = str(found.path) if found.path else None
            entry |= {"available": not found.problem, "path": path, "version": found.version, "problem": found.problem}
    return entries


def _setting(key: str) -> Setting[Any]:
    if key not in SETTINGS:
        like = difflib.get_close_matches(key, SETTINGS, 1)
        hint = f"Did you mean {like[0]}?" if like else "See `vivactl config list`."
        raise VivaError("NOT_FOUND", f"there is no setting {key[:80]!r}", hint)
    return SETTINGS[key]


def _view(viva: Viva, setting: Setting[Any]) -> dict[str, Any]:
    return {"key": setting.key, "value": viva.settings[setting], "default": setting.default, "about": setting.about}
