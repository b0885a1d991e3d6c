"""The owner's own catalogs, without their keys."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import msgspec

from vivad.agents.catalog.failures import Failure
from vivad.agents.catalog.files import Catalogs
from vivad.agents.catalog.records import Engine, Provider, Role, Worker
from vivad.model.redaction import redact_for_export
from vivad.model.team import Member
from vivad.system.private import replace_privately

_KINDS: dict[str, tuple[str, type]] = {
    "roles": ("id", Role),
    "engines": ("id", Engine),
    "workers": ("name", Worker),
    "providers": ("id", Provider),
    "failures": ("id", Failure),
}
Entries = dict[str, dict[str, Any]]  # by kind and id


def entries_of(catalogs: Catalogs) -> Entries:
    return msgspec.structs.asdict(catalogs.current()) | {"failures": {each.id: each for each in catalogs.failures()}}


def shipped_catalog(folder: Path) -> Entries:
    return entries_of(Catalogs(folder / "no-overrides"))


def own_entries(
    catalog: Entries, shipped: Entries, member: Member | None, secrets: Sequence[str]
) -> Iterator[dict[str, Any]]:
    """The fields that differ from what Viva ships; for a member, only of what it uses."""
    engine = catalog["engines"].get(member.engine) if member else None
    used: dict[str, list[str]] = {}
    if member:
        tools = [engine.tool, *member.tools] if engine else member.tools
        used = {"roles": [member.role], "engines": [member.engine], "workers": tools, "providers": []}
    for kind, (key, _) in _KINDS.items():
        for id, entry in catalog[kind].items():
            standard = msgspec.to_builtins(shipped[kind].get(id, {}))
            fields = msgspec.to_builtins(_keyless(entry, secrets) if kind == "engines" else entry)
            own = {name: value for name, value in fields.items() if name not in standard or value != standard[name]}
            if own and (kind not in used or id in used[kind]):
                yield {"kind": kind, "entry": {key: id} | own}


def checked_entry(row: dict[str, Any], shipped: Entries) -> tuple[str, dict[str, Any]]:
    """Its kind and its fields. Raises ValueError for an entry that the catalog would refuse."""
    kind, entry = str(row.get("kind")), row.get("entry")
    if kind not in _KINDS or not isinstance(entry, dict) or _KINDS[kind][0] not in entry:
        raise ValueError("expected a `kind` and an `entry` of a catalog")
    key, record = _KINDS[kind]
    msgspec.convert(msgspec.to_builtins(shipped[kind].get(str(entry[key]), {})) | entry, record)
    return kind, entry


def add_entries(config: Path, entries: list[tuple[str, dict[str, Any]]]) -> None:
    """An entry that this home has already stays as it is: it knows this machine."""
    for kind in dict(entries):
        key, path = _KINDS[kind][0], config / f"{kind}.json"
        document = json.loads((path.exists() and path.read_bytes()) or "{}")
        known = {entry[key] for entry in document.setdefault(kind, [])}
        if new := [entry for its_kind, entry in entries if its_kind == kind and entry[key] not in known]:
            document[kind] += new
            replace_privately(path, (json.dumps(document, ensure_ascii=False, indent=2) + "\n").encode())


def _keyless(engine: Engine, secrets: Sequence[str]) -> dict[str, Any]:
    """A key becomes a variable that the engine needs. Merely dropped, it would let the CLI bill another login."""
    fields: dict[str, Any] = msgspec.to_builtins(engine)
    for name, value in engine.env.items():
        if redact_for_export(value, secrets) != value:
            del fields["env"][name]
            fields["secrets"].setdefault(name, {"env": name})
    return fields
