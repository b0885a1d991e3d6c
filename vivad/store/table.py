"""Records as rows."""

import sqlite3
from collections.abc import Callable
from functools import cache, partial
from typing import Any, Generic, TypeVar

import msgspec
from msgspec import inspect

from vivad.model.errors import VivaError
from vivad.model.language import english
from vivad.model.record import Record, random_id

R = TypeVar("R", bound=Record)
_PLAIN = (inspect.StrType, inspect.IntType, inspect.FloatType, inspect.BoolType, inspect.NoneType, inspect.LiteralType)


def _is_plain(kind: inspect.Type) -> bool:
    if isinstance(kind, inspect.Metadata):
        return _is_plain(kind.type)
    return all(map(_is_plain, kind.types)) if isinstance(kind, inspect.UnionType) else isinstance(kind, _PLAIN)


@cache
def json_columns(record: type[Record]) -> set[str]:
    return {field.name for field in msgspec.structs.fields(record) if not _is_plain(inspect.type_info(field.type))}


class Table(Generic[R]):
    def __init__(
        self, record: type[R], execute: Callable[..., sqlite3.Cursor], undo: Callable[[Callable[[], None]], None]
    ) -> None:
        self._record = record
        self._execute = execute
        self._undo = undo
        self._fields = record.__struct_fields__
        self._json = json_columns(record)
        columns = ", ".join(f'"{name}"' for name in self._fields)
        self._select = f"SELECT {columns} FROM {record.table}"
        self._insert = f"INSERT INTO {record.table} ({columns}) VALUES ({', '.join('?' * len(self._fields))})"

    def new_id(self) -> str:
        while True:
            id = random_id(self._record.letter)
            if not self._execute(f"SELECT 1 FROM {self._record.table} WHERE id = ?", id).fetchone():
                return id

    def insert(self, record: R) -> R:
        self._execute(self._insert, *(self._column(name, getattr(record, name)) for name in self._fields))
        return record

    def update(self, record: R, **changes: Any) -> R:
        """Change the row and `record` alike. If the transaction fails, both go back."""
        assignments = ", ".join(f'"{name}" = ?' for name in changes)
        values = (self._column(name, value) for name, value in changes.items())
        self._execute(f"UPDATE {self._record.table} SET {assignments} WHERE id = ?", *values, record.id)
        for name, value in changes.items():
            self._undo(partial(setattr, record, name, getattr(record, name)))
            setattr(record, name, value)
        return record

    def delete(self, id: str) -> None:
        self._execute(f"DELETE FROM {self._record.table} WHERE id = ?", id)

    def where(self, clause: str, *parameters: object) -> list[R]:
        """`clause` is SQL, and may end in ORDER BY and LIMIT. Rows were added in the order of `rowid`."""
        return [self._decode(row) for row in self._execute(f"{self._select} WHERE {clause}", *parameters)]

    def first(self, clause: str, *parameters: object) -> R | None:
        return next(iter(self.where(f"{clause} LIMIT 1", *parameters)), None)

    def newest(self, limit: int, filters: dict[str, object]) -> list[R]:
        """The last rows added, newest first. A filter is SQL with one parameter; one whose value is None is off."""
        active = {clause: value for clause, value in filters.items() if value is not None}
        return self.where(f"{' AND '.join(active) or '1'} ORDER BY rowid DESC LIMIT ?", *active.values(), limit)

    def get(self, id: str) -> R:
        """The record with an id that another record holds."""
        (record,) = self.where("id = ?", id)
        return record

    def find_id(self, id: str | None) -> R | None:
        return self.first("id = ?", id)

    def named(self, name: str) -> R | None:
        return next(iter(self.namesakes(name)), None)

    def namesakes(self, name: str) -> list[R]:
        """The exact name goes first, since 0.1.0 let `Alice` and `alice` be two members."""
        exact = self.where("name = ?", name)
        if exact or not self._record.caseless:
            return exact
        rows = self._execute(f"SELECT id, name FROM {self._record.table}").fetchall()
        return [self.get(id) for id, other in rows if other.casefold() == name.casefold()]

    def all(self) -> list[R]:
        return self.where("1 ORDER BY rowid")

    def matches(self, reference: str) -> list[R]:
        """The record with this name, or else up to five whose ids start so."""
        named = self.namesakes(reference) if "name" in self._fields else []
        if named or not reference:
            return named
        return self.where("id >= ? AND id < ? || '~' LIMIT 5", reference, reference)

    def find(self, reference: str) -> R:
        """The record that somebody means by a name, an id or the start of one."""
        noun = self._record.__name__.lower()
        listing = "executions" if noun == "execution" else f"{noun} list"
        return only(self.matches(reference), noun, reference, english(f"See `vivactl {listing}`."))

    def _column(self, name: str, value: object) -> object:
        return msgspec.json.encode(value).decode() if name in self._json and value is not None else value

    def _decode(self, row: tuple[Any, ...]) -> R:
        values = dict(zip(self._fields, row, strict=True))
        for name in self._json:
            if values[name] is not None:
                values[name] = msgspec.json.decode(values[name])
        return msgspec.convert(values, self._record, strict=False)


_NOUNS = english("task"), english("execution"), english("member"), english("schedule")  # those that screens meet


def only(matches: list[R], noun: str, reference: str, hint: str) -> R:
    if not matches:
        raise VivaError("NOT_FOUND", english(f"there is no {noun} {reference[:80]!r}"), hint)
    if len(matches) > 1:
        ids = ", ".join(match.id for match in matches)
        raise VivaError(
            "INVALID", english(f"{reference!r} fits more than one {noun}: {ids}"), english("Give more of the id.")
        )
    return matches[0]
