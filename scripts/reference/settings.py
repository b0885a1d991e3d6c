"""Each setting, with its default."""

from collections.abc import Iterator

from reference.markdown import as_json, code, table
from vivad.model.settings import SETTINGS


def _default(value: object) -> str:
    text = as_json(value).strip('"')
    return {"true": "on", "false": "off", "null": "none"}.get(text, text)


def page() -> Iterator[str]:
    rows = ((code(it.key), _default(it.default), it.about) for it in SETTINGS.values())
    yield "# Settings"
    yield "`vivactl config set KEY VALUE` changes a setting at once. `none` lifts a limit."
    yield table(["Key", "Default", "Meaning"], sorted(rows))
