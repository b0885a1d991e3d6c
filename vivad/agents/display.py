"""Making an agent's text fit to show: no secrets, no control over the terminal, and a bounded length."""

import re
from collections.abc import Collection

from vivad.model.redaction import redact, redact_part

CONTEXT = 16_384  # how far beyond a cut to look for the rest of a secret; an RSA key of 8192 bits is 6.4 KB

_SEQUENCE = re.compile(r"\x1b(?:\[[0-?]{0,64}[ -/]{0,8}[@-~]|\][^\x07\x1b\n]{0,2048}(?:\x07|\x1b\\)|\([0-B])")
# C0 and C1 controls but for tab and newline, the marks that reorder text, and halves of surrogate pairs.
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_PRINTABLE = b"\t\n" + bytes(range(0x20, 0x7F))


def escaped(text: str) -> str:
    """Control characters spelt out the way JSON does, so that a line of JSON keeps its meaning."""
    if text.isascii() and not text.encode().translate(None, _PRINTABLE):  # ten times as quick as the search
        return text
    return _CONTROL.sub(lambda control: f"\\u{ord(control[0]):04x}", text.replace("\r\n", "\n"))


def plain(text: str, secrets: Collection[str]) -> str:
    """Redacted text without its colours and cursor movements."""
    if "\x1b" in text:
        text = redact(_SEQUENCE.sub("", text), secrets)  # a colour may have split a secret
    return escaped(text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text)


def excerpt(text: str, longest: int, secrets: Collection[str]) -> str:
    """The start of `text`, redacted before it is cut, so that no half of a secret is left."""
    text = text.strip()
    seen = _SEQUENCE.sub("", text[: longest + CONTEXT])
    return plain(redact_part(seen, 0, longest, secrets), secrets) + ("…" if len(seen) > longest else "")
