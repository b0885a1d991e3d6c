"""The tables that travel, and their rows as JSON."""

import base64
import re
from typing import Any

import msgspec

from vivad.archive.policy import JSON_COLUMNS, LEFT_OUT
from vivad.model.record import Record
from vivad.store.bulk import Row, Tables
from vivad.store.table import json_columns

_TYPES: dict[str, Any] = {"TEXT": str, "BLOB": str, "INTEGER": int, "REAL": int | float}


class Shape(msgspec.Struct):
    table: str
    columns: dict[str, str]  # each with its declared type
    record: type[Record] | None
    json: set[str]

    def as_json(self, row: Row) -> Row:
        """Of a row in today's schema."""
        for name in self.json:
            row[name] = None if row[name] is None else msgspec.json.decode(row[name])
        return row

    def as_stored(self, row: Row) -> Row:
        """Of a row in any schema. Raises ValueError for one that does not fit."""
        if odd := sorted(row.keys() ^ self.columns.keys()):
            raise ValueError(f"the field `{odd[0][:80]}` is {'missing' if odd[0] in self.columns else 'unknown'}")
        letter = self.record and self.record.letter
        if letter and not re.fullmatch(rf"{letter}[a-z0-9]+", str(row["id"])):  # it may name a folder
            raise ValueError(f"{str(row['id'])[:80]!r} is not an id")
        return {name: self._value(name, value) for name, value in row.items()}

    def _value(self, name: str, value: Any) -> Any:
        # Today's records cannot tell which columns of an older schema held JSON, but the value does.
        if isinstance(value, dict | list) or name in JSON_COLUMNS.get(self.table, ()):
            value = msgspec.json.encode(value).decode()
        if value is not None and not isinstance(value, _TYPES.get(self.columns[name], object)):
            raise ValueError(f"the field `{name}` has the wrong type")
        return base64.b64decode(value, validate=True) if value is not None and self.columns[name] == "BLOB" else value


def shapes(tables: Tables) -> dict[str, Shape]:
    records = {record.table: record for record in Record.__subclasses__()}
    found = {}
    for table in (name for name in tables.names() if name not in LEFT_OUT):
        record, columns = records.get(table), tables.columns(table)
        json = json_columns(record) if record else JSON_COLUMNS.get(table, set())
        found[table] = Shape(table, columns, record, json & columns.keys())
    return found
