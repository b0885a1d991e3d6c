from vivactl.client import Record
from vivactl.derive import prints
from vivactl.text import table
from vivad.protocol.config import CATALOG

_COLUMNS = ("id", "name", "allowed_modes", "default_mode", "purpose", "tool", "available", "version", "path", "problem")


@prints(CATALOG)
def command(entries: list[Record]) -> None:
    names = [name for name in (*_COLUMNS, "model", "url") if name in entries[0]]
    names += ["title"] if "url" in names else []
    table(([entry[name] for name in names] for entry in entries), names)
