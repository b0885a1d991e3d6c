"""What Jinja templates translate with: `environment.globals.update(TRANSLATING)`, then `{{ tr("Ready") }}`."""

from collections.abc import Callable
from typing import Any

from markupsafe import Markup, escape

from vivactl.text import clean
from vivad.model.language import colon, names, notice_text, retold, semicolons, sentences, spoken, tr, trc, trn


def _with_markup(translate: Callable[..., str]) -> Callable[..., str]:
    """A value may be markup, as from a macro or a `set` block. The message itself is always text."""

    def translated(*messages: Any, **values: object) -> str:
        markup = {name: value for name, value in values.items() if isinstance(value, Markup)}
        if not markup:
            return translate(*messages, **values)
        # The gaps are named by control characters, which `clean` lets no other value hold.
        gaps = {name: f"\0{name}\0" for name in markup}
        plain = {name: clean(value) if isinstance(value, str) else value for name, value in values.items()}
        parts = translate(*messages, **plain | gaps).split("\0")
        return Markup().join(markup[part] if odd % 2 else escape(part) for odd, part in enumerate(parts))

    return translated


TRANSLATING: dict[str, Any] = {
    "tr": _with_markup(tr),
    "trn": _with_markup(trn),
    "trc": _with_markup(trc),
    "notice_text": notice_text,
    "colon": colon,
    "names": names,
    "semicolons": semicolons,
    "sentences": sentences,
    "retold": retold,
    "html_lang": lambda: {"en": "en", "zh": "zh-Hans"}[spoken()],
}
