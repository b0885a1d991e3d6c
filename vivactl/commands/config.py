"""Read and change settings."""

import typer

from vivactl.derive import prints
from vivactl.text import say, table
from vivad.model.language import retold, sentences, tr
from vivad.protocol.config import GET, LIST, SET, SettingChanged, SettingView

app = typer.Typer()


def _value(setting: SettingView) -> str:
    value = setting.value
    return "none" if value is None else ("on" if value else "off") if isinstance(value, bool) else str(value)


prints(LIST, app)(lambda every: table(((s.key, _value(s), s.about) for s in every), ("key", "value", "meaning")))
prints(GET, app)(lambda setting: say(_value(setting)))


@prints(SET, app)
def _print_change(setting: SettingChanged) -> None:
    say(sentences((tr("{key} is now {value}.", key=setting.key, value=_value(setting)), retold(setting.note))))
