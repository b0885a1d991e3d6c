"""Keeping secrets out of text: values that Viva was given, and the well-known shapes of keys and tokens."""

import json
import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from urllib.parse import quote

MASK = "[redacted]"
SHORTEST_SECRET = 4  # masking anything shorter would shred ordinary words
SHORTEST_LINE = 12  # of a secret with several lines; shorter ones are braces and field names

_START = r"(?:(?<![\w-])|(?<=\\[nrt]))"  # in a JSON stream, a line starts after the two characters \n
_VALUE = r"""["']?(?=[\w+/.~-]{0,40}\d)([\w+/.~=-]{8,})"""  # a digit tells a credential from a variable's name
_BREAK = r"(?:\s|\\{1,2}[nr])"

# Each shape is tried only on text that holds its marker. A group, where there is one, is the part to mask. To stay
# linear, an open-ended run either cannot fail or cannot start inside another. No mask takes a quote: JSON stays JSON.
_SHAPES = [
    (marker, re.compile(pattern, re.ASCII))
    for marker, pattern in [
        ("sk-", rf"sk-(?:ant|proj|or|svcacct)-[\w-]{{16,}}|{_START}sk-(?=[\w-]{{0,40}}[\dA-Z])[\w-]{{16,}}"),
        ("k_live_", r"[sr]k_live_\w{16,}"),
        ("gh", r"gh[pousr]_[A-Za-z0-9]{20,}"),
        ("github_pat_", r"github_pat_\w{20,}"),
        ("glpat-", r"glpat-[\w-]{20,}"),
        ("AIza", r"AIza[\w-]{30,}"),
        ("ya29.", r"ya29\.[\w.-]{20,}"),
        ("IA", r"A[KS]IA[A-Z0-9]{16}\b"),
        ("xox", r"xox[abeprs]-[\w-]{10,}"),
        ("hooks.slack.com/", r"hooks\.slack\.com/services/([\w/]{20,})"),
        ("npm_", r"npm_[A-Za-z0-9]{36,}"),
        ("pypi-", r"pypi-AgE[\w-]{30,}"),
        ("hf_", r"hf_[A-Za-z0-9]{30,}"),
        ("gsk_", r"gsk_[A-Za-z0-9]{30,}"),
        ("xai-", r"xai-[A-Za-z0-9]{30,}"),
        (".eyJ", rf"{_START}eyJ[\w-]{{8,}}+\.eyJ[\w-]++\.[\w-]*"),
        ("earer ", rf"[Bb]earer {_VALUE}"),
        (": Basic ", r"[Aa]uthorization: Basic ([\w+/=]{8,})"),
        ("://", r"""://[^\s/:@"'\\]{0,100}+:([^\s/@"'\\]{1,500}+)@"""),
        ("=", rf"=(?i:(?<=[_-]key=)|(?<=apikey=)|(?<=token=)|(?<=secret=)|(?<=password=)){_VALUE}"),
        (
            "PRIVATE KEY",
            rf"-----BEGIN [A-Z ]{{0,20}}PRIVATE KEY(?: BLOCK)?-----{_BREAK}*+"
            rf"((?:{_BREAK}*+(?:[A-Za-z0-9+/=]{{16,}}+|[A-Za-z0-9+/=]++(?={_BREAK}*+-----END)"
            r"|(?:Proc-Type|DEK-Info): [\w,-]++))++)",
        ),
    ]
]


def redact(text: str, secrets: Iterable[str] = ()) -> str:
    """`text` with each of `secrets`, and whatever looks like a key or token, masked."""
    return redact_part(text, 0, len(text), secrets)


def redact_part(text: str, start: int, end: int, secrets: Iterable[str]) -> str:
    """`text[start:end]`, redacted. The text around it shows up secrets that reach over either end."""
    parts = []
    for first, last in sorted(_spans(text, secrets)):
        if first >= end or last <= start:
            continue
        if first >= start:
            parts += [text[start:first], MASK]
        start = last
    return "".join([*parts, text[start:end]])


def _spans(text: str, secrets: Iterable[str]) -> Iterator[tuple[int, int]]:
    for secret in secrets:
        for form in forms_of(secret):
            at = text.find(form)
            while at >= 0:
                yield at, at + len(form)
                at = text.find(form, at + len(form))
    for marker, shape in _SHAPES:
        if marker in text:
            yield from (match.span(shape.groups) for match in shape.finditer(text))


@lru_cache(maxsize=256)
def forms_of(secret: str) -> frozenset[str]:
    """A secret as output may hold it: plain, line by line, in a URL, in JSON, and in JSON within JSON."""
    whole = secret.strip()
    if len(whole) < SHORTEST_SECRET:
        return frozenset()
    forms = {whole, *(line.strip() for line in whole.splitlines() if len(line.strip()) >= SHORTEST_LINE)}
    for _ in range(2):
        forms |= {json.dumps(form, ensure_ascii=escape)[1:-1] for form in forms for escape in (True, False)}
    return frozenset({*forms, quote(whole, safe="", errors="replace")})


class Secrets(list[str]):
    """Every value that this daemon knows it must redact."""

    def keep(self, values: list[str]) -> None:
        self.extend(value for value in dict.fromkeys(values) if value not in self)
