"""Each setting, with its default."""

from collections.abc import Iterator

from reference.comments import described
from reference.markdown import as_json, code, table
from vivad.model import settings


def _default(value: object) -> str:
    text = as_json(value).strip('"')
    return {"true": "on", "false": "off", "null": "none"}.get(text, text)


def page() -> Iterator[str]:
    more = {getattr(settings, name).key: f" {text}" for name, text in described(settings, every=False).items()}
    rows = ((code(key), _default(it.default), it.about + more.get(key, "")) for key, it in settings.SETTINGS.items())
    yield "# Settings"
    yield "`vivactl config set KEY VALUE` changes a setting at once. `none` lifts a limit."
    yield table(["Key", "Default", "Meaning"], sorted(rows))
