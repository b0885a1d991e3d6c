"""What Viva keeps on disk: its home, backups and exports."""

from collections.abc import Iterator
from contextlib import closing
from inspect import getdoc
from pathlib import Path

from sqlite_utils import Database

from reference.comments import described, fields_of
from reference.markdown import code, table
from reference.structs import field_table
from vivad.archive import lines, queries
from vivad.archive.policy import LEFT_OUT
from vivad.archive.schema import shapes
from vivad.model.home import Home
from vivad.store.backups import Backups
from vivad.store.bulk import Tables
from vivad.store.database import migrate, open_database

_FILES = {
    code(lines.MANIFEST): "One line, written last.",
    code(lines.file_of(Path(), "TABLE")): "One JSON object a row, with a field for each column, in the table's order.",
    code(lines.file_of(Path(), lines.CATALOG)): '`{"kind": "engines", "entry": {…}}`: what differs from the shipped.',
    code(lines.file_of(Path(), lines.ATTACHMENTS)): "The `path` and `sha256` of each file in `attachments/`, if any.",
    code("README.md", "knowledge.md", "members/*.md", "skills/NAME/"): "The same for people. `import` skips them.",
}


def _home() -> str:
    paths = vars(Home(Path()))
    rows = ((code(paths[name]), text) for name, text in fields_of(Home).items() if name != "path")
    terminals = code("terminals"), "The workbench's tmux servers. Its terminals live at `terminals/tmux.sock`."
    return table(["Path", "Holds"], sorted([*rows, terminals]))


def _tables() -> str:
    about = described(queries, "OF_A_MEMBER", every=False)
    with closing(Database(memory=True, execute_plugins=False)) as db:
        migrate(db)
        found = shapes(Tables(db.conn))
    rows = (
        (code(name), "yes" * (name in queries.OF_A_MEMBER), code(*it.columns), about.get(name, ""))
        for name, it in found.items()
    )
    return table(["Table", "In a member's export", "Fields", "A row is"], rows)


def page() -> Iterator[str]:
    yield "# Formats"
    yield "## Viva's home"
    yield "`$VIVA_HOME`, by default `~/.viva`, has mode 0700. Viva leaves other files in it alone."
    yield _home()
    yield from ("## Backups", getdoc(Backups), getdoc(open_database))
    yield "## Exports"
    yield "[`export`](commands.md#vivactl-export-dir) and `member export` write a folder."
    yield table(["Path", "Holds"], _FILES.items())
    yield (
        "Text is UTF-8, times are ISO 8601 in UTC, and booleans in columns are 0 and 1. A column that holds JSON is\n"
        "nested as JSON, and a file's content is base64."
    )
    yield getdoc(lines.write_lines)
    yield from ("### The manifest", field_table(lines.Manifest))
    yield from ("### Tables", _tables(), f"These stay behind: {code(*sorted(LEFT_OUT))}.")
