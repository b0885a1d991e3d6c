"""Settings and catalogs."""

from typing import Annotated, Any, Literal

from msgspec import Struct

from vivad.model.options import Arguments
from vivad.protocol.command import Command, cli

Value = str | float | int | bool | None


class Key(Arguments):
    key: Annotated[str, cli(positional=True, complete="config.list:key")]


class Assignment(Key):
    value: Annotated[Value, cli(positional=True)]


class CatalogName(Arguments):
    name: Annotated[Literal["roles", "engines", "workers", "providers"], cli(positional=True)]


class SettingView(Struct):
    key: str
    value: Value
    default: Value
    about: str


class SettingChanged(SettingView):
    note: str | None


LIST = Command("config.list", Arguments, list[SettingView], "Every setting, with its value and what it means.")
GET = Command("config.get", Key, SettingView, "One setting's value.")
SET = Command("config.set", Assignment, SettingChanged, "Change a setting at once; `none` lifts a limit.", changes=True)
CATALOG = Command(
    "catalog",
    CatalogName,
    list[dict[str, Any]],  # with the fields of the catalog files
    "List the roles, the engines, the providers, or the workers with what is installed of each.",
    details="""
    Your files in `config/` in Viva's home add entries to the shipped files of the same names, and override shipped
    entries field by field. Entries are matched on `id`, and workers on `name`.

    An edit takes effect at the next command. A broken file is reported with its entry and field, and its last good
    version stays in force, also through a restart. An unknown field and an empty file are errors.
    """,
)
