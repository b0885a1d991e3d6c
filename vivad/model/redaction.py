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
_SECRET_NAME = "|".join(
    f"(?<={name}=)"
    for name in (
        "apikey",
        "token",
        "secret",
        "password",
        *(f"{of}[_-]key" for of in ("api", "secret", "access", "private")),
    )
)
# Most other keys only look something up: `--cache-key=3f786850`, `--build-key=node20-linux`.
_NO_LOOKUP_KEY = "".join(f"(?<!{of}[_-]key=)" for of in ("cache", "sort", "primary", "partition", "idempotency"))
_WORDS = r"""["']?[a-z]{1,12}\d{0,4}(?:[-_./](?:[a-z]{1,12}\d{0,4}|\d{1,4})){1,8}(?![\w+/.~=-])"""
# A login that opens nothing from elsewhere, or that only names a variable.
_HARMLESS_LOGIN = re.compile(
    r"""\b(?:postgres(?:ql)?|mysql|mariadb|mongodb|redis|amqp|mssql|clickhouse)(?:\+\w{1,20})?://[\w.-]{0,100}:"""
    r"""([^\s/@"'\\]{1,20})@(?:localhost|127(?:\.\d{1,3}){3}|\[::1\])(?![\w.@-])"""
    r"""|:(\$[A-Z_][A-Z\d_]{0,100}|\$\{\w{1,100}\})@"""
)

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
        ("=", rf"=(?i:{_SECRET_NAME}){_VALUE}"),
        ("=", rf"=(?i:(?<=[_-]key=){_NO_LOOKUP_KEY})(?!{_WORDS}){_VALUE}"),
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


def redact_for_export(text: str, secrets: Iterable[str]) -> str:
    """The same, but for the logins that a command needs to run again and that are no secret."""
    logins = _HARMLESS_LOGIN.finditer(text) if "://" in text else ()
    harmless = {match.span(match.lastindex or 0) for match in logins}
    return _masked(text, 0, len(text), {*_known(text, secrets), *(set(key_like(text)) - harmless)})


def redact_part(text: str, start: int, end: int, secrets: Iterable[str]) -> str:
    """`text[start:end]`, redacted. The text around it shows up secrets that reach over either end."""
    return _masked(text, start, end, [*_known(text, secrets), *key_like(text)])


def _masked(text: str, start: int, end: int, spans: Iterable[tuple[int, int]]) -> str:
    parts = []
    for first, last in sorted(spans):
        if first >= end or last <= start:
            continue
        if first >= start:
            parts += [text[start:first], MASK]
        start = last
    return "".join([*parts, text[start:end]])


def _known(text: str, secrets: Iterable[str]) -> Iterator[tuple[int, int]]:
    for secret in secrets:
        for form in forms_of(secret):
            at = text.find(form)
            while at >= 0:
                yield at, at + len(form)
                at = text.find(form, at + len(form))


def key_like(text: str) -> Iterator[tuple[int, int]]:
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
