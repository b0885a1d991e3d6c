"""The tables that travel, as the database itself describes them, and their rows as JSON."""

import base64
import re
import sqlite3
from graphlib import TopologicalSorter
from typing import Any

import msgspec

from vivad.archive.policy import JSON_COLUMNS, LEFT_OUT
from vivad.model.record import Record
from vivad.store.store import Store

Row = dict[str, Any]
_TYPES: dict[str, Any] = {"TEXT": str, "BLOB": str, "INTEGER": int, "REAL": int | float}


class Shape(msgspec.Struct):
    table: str
    columns: dict[str, str]  # each with its declared type
    order: str
    record: type[Record] | None
    json: set[str]

    def as_json(self, values: tuple[Any, ...]) -> Row:
        row = dict(zip(self.columns, values, strict=True))
        for name in self.json:
            row[name] = None if row[name] is None else msgspec.json.decode(row[name])
        return row

    def as_values(self, row: Row) -> list[Any]:
        """Raises ValueError for a row that the daemon could not read back."""
        if odd := sorted(row.keys() ^ self.columns.keys()):
            raise ValueError(f"the field `{odd[0][:80]}` is {'missing' if odd[0] in self.columns else 'unknown'}")
        if self.record:
            id = msgspec.convert(row, self.record, strict=False).id
            if self.record.letter and not re.fullmatch(rf"{self.record.letter}[a-z0-9]+", id):  # it may name a folder
                raise ValueError(f"{id[:80]!r} is not an id")
        return [self._value(name, row[name]) for name in self.columns]

    def _value(self, name: str, value: Any) -> Any:
        if name in self.json and (value is not None or not self.record):
            return msgspec.json.encode(value).decode()
        if value is not None and not isinstance(value, _TYPES.get(self.columns[name], object)):
            raise ValueError(f"the field `{name}` has the wrong type")
        return (
            base64.b64decode(str(value), validate=True) if value is not None and self.columns[name] == "BLOB" else value
        )


def shapes(store: Store) -> dict[str, Shape]:
    """By name, each after the tables that it refers to."""
    db = store.db.conn
    listed = db.execute("SELECT name, wr FROM pragma_table_list WHERE schema = 'main' AND type = 'table'").fetchall()
    keyed = {
        name: bool(flag) for name, flag in sorted(listed) if not re.match("_?sqlite_", name) and name not in LEFT_OUT
    }
    records = {record.table: record for record in Record.__subclasses__()}
    found = {}
    for table in TopologicalSorter({table: _parents(db, table) for table in keyed}).static_order():
        columns = dict(db.execute("SELECT name, upper(type) FROM pragma_table_info(?)", (table,)).fetchall())
        record = records.get(table)
        json = set(store[record].json_columns if record else JSON_COLUMNS.get(table, ()))
        found[table] = Shape(table, columns, "1" if keyed[table] else "rowid", record, json)
    return found


def _parents(db: sqlite3.Connection, table: str) -> list[str]:
    rows = db.execute('SELECT "table" FROM pragma_foreign_key_list(?)', (table,))
    return [parent for (parent,) in rows if parent != table]
