"""Writes an export from one snapshot of the database, while the daemon goes on."""

import sqlite3
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from vivad import __version__
from vivad.agents.catalog.files import Catalogs
from vivad.archive.attachments import copy_out, named_by
from vivad.archive.catalogs import entries_of, own_entries, shipped_catalog
from vivad.archive.claim import claimed
from vivad.archive.lines import ATTACHMENTS, CATALOG, MANIFEST, Manifest, file_of, write_lines
from vivad.archive.pages import write_pages
from vivad.archive.policy import NAMING, STRIPPED, name_of, on_its_own, without_handle, without_running_check
from vivad.archive.queries import OF_A_MEMBER
from vivad.archive.schema import Shape, shapes
from vivad.knowledge.secrets import KnownSecrets
from vivad.knowledge.session_capture import Sessions
from vivad.knowledge.skill_folder import without_secrets
from vivad.model.home import Home
from vivad.model.record import stamp
from vivad.model.redaction import redact_for_export
from vivad.model.team import Member
from vivad.store.bulk import Row, Tables
from vivad.store.database import VERSION
from vivad.store.store import Store
from vivad.system.component import component

LISTED = 100  # of each table's masked records


@component
class Exporter:
    store: Store
    home: Home
    catalogs: Catalogs
    known_secrets: KnownSecrets
    sessions: Sessions

    async def export(self, folder: Path, member: Member | None) -> Manifest:
        await self.sessions.catch_up()
        catalog, secrets = entries_of(self.catalogs), await self.known_secrets.gather()

        def write(db: sqlite3.Connection) -> Manifest:
            source = _Source(tables := Tables(db), member, secrets)
            chosen = [shape for name, shape in shapes(tables).items() if not member or name in OF_A_MEMBER]
            manifest = Manifest(
                schema=VERSION,
                version=__version__,
                created_at=stamp(),
                home=str(self.home.path),
                member=member.name if member else None,
                records={
                    shape.table: write_lines(file_of(folder, shape.table), source.rows(shape)) for shape in chosen
                },
                masked=source.masked,
                masked_fields=source.masked_fields,
            )
            entries = source.without_secrets(CATALOG, own_entries(catalog, shipped_catalog(folder), member, secrets))
            manifest.records[CATALOG] = write_lines(file_of(folder, CATALOG), entries)
            if source.attached:
                files = copy_out(self.home.attachments, folder, source.attached, source.masked_file)
                manifest.records[ATTACHMENTS] = write_lines(file_of(folder, ATTACHMENTS), files)
            write_pages(folder, manifest)
            write_lines(folder / MANIFEST, [manifest])  # last, so that an export that was cut short is no export
            return manifest

        with claimed(folder):
            return await self.store.read_aside(write)


class _Source:
    def __init__(self, tables: Tables, member: Member | None, secrets: list[str]) -> None:
        self._tables, self._member, self._secrets = tables, member, secrets
        self.masked: Counter[str] = Counter()
        self.masked_fields: list[str] = []
        self.attached: dict[str, None] = {}  # what the rows so far have named

    def rows(self, shape: Shape) -> Iterator[Row]:
        changes = {name: value for name, value in STRIPPED.items() if name in shape.columns}
        chosen, member_id = "1", None
        if self._member:
            chosen, member_id = OF_A_MEMBER[shape.table], self._member.id
            changes |= on_its_own(shape.table, member_id)
        stored = self._tables.rows(shape.table, shape.columns, chosen, member=member_id)
        rows = (without_running_check(without_handle(shape.as_json(row))) | changes for row in stored)
        return self.without_secrets(shape.table, rows)

    def without_secrets(self, table: str, rows: Iterable[Row]) -> Iterator[Row]:
        for row in rows:
            self.attached |= dict.fromkeys(named_by(table, row))
            clean = self._clean(row)
            if clean != row:
                self.masked[table] += 1
                if self.masked[table] <= LISTED:
                    fields = ", ".join(name for name in row if clean[name] != row[name])
                    self.masked_fields.append(f"{table} {name_of(clean)}: {fields}")
            yield clean

    def masked_file(self, name: str, content: bytes) -> bytes:
        (row,) = self.without_secrets(ATTACHMENTS, [{"path": name, "content": content}])
        return bytes(row["content"])

    def _clean(self, value: Any) -> Any:
        if isinstance(value, str):
            return redact_for_export(value, self._secrets)
        if isinstance(value, bytes):
            return without_secrets(value, self._secrets)
        if isinstance(value, dict):
            return {key: item if key in NAMING else self._clean(item) for key, item in value.items()}
        return [self._clean(item) for item in value] if isinstance(value, list) else value
