"""Output for people. Everything printed goes through `clean`, so that no text can drive the terminal."""

import json
import os
import re
import sys
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime

from vivad.model.language import dated, padded, spoken, tr
from vivad.model.language import width as width

_UNSAFE = "[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]"
_STYLES = {"bold": 1, "dim": 2, "red": 31, "green": 32, "yellow": 33, "cyan": 36}
_SUGGESTED = r"(?m)((?:^|[`(]|[:,] |[^\x00-\x7f] ?|\b(?:with|[Rr]un|or|then) ) *)vivactl (?!machine )(?=[a-z])"
_machine: str | None = None
_NARROWEST = 12  # a column is cut no further than this, so ids stay whole


def print_json(value: object) -> None:
    print(json.dumps(value, ensure_ascii=False).translate({code: f"\\u{code:04x}" for code in range(0x7F, 0xA0)}))


def clean(text: str) -> str:
    return text if text.isprintable() else re.sub(_UNSAFE, "\ufffd", text.replace("\r\n", "\n"))


def say(text: str = "", style: str | None = None) -> None:
    print(styled(clean(pasteable(text)), style))


def aside(text: str) -> None:
    """Beside a command's own output, which may be JSON."""
    print(clean(text), file=sys.stderr, flush=True)


def name_machine(name: str | None) -> None:
    """From now on, what is said is about that machine."""
    global _machine
    _machine = name


def pasteable(text: str, machine: str | None = None) -> str:
    """The commands that it suggests get their --machine. A quoted line stays as it is."""
    machine = machine or _machine
    if not machine or "vivactl " not in text or "│" in text:
        return text
    return re.sub(_SUGGESTED, rf"\1vivactl --machine {machine} ", text)


def styled(text: str, style: str | None) -> str:
    coloured = style and sys.stdout.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
    return f"\x1b[{_STYLES[style]}m{text}\x1b[0m" if style and coloured else text


def columns() -> int:
    if os.environ.get("COLUMNS", "").isdigit():
        return int(os.environ["COLUMNS"])
    return (os.get_terminal_size().columns if sys.stdout.isatty() else 0) or 200


def fit(text: str, room: int) -> str:
    if width(text) <= room:
        return text
    text = text[: max(room - 1, 0)]
    while text and width(text) >= room:
        text = text[:-1]
    return text + "…"


def fold(text: str, room: int, indent: int | None = None) -> list[str]:
    """A long line goes on under its own start, and a quoted one stays behind its bar."""
    bar = text.find("│")
    lead = " " * width(text[:bar]) + "│ " if 0 < bar <= 10 else " " * (indent or len(text) - len(text.lstrip()) + 2)
    room, folded = max(room, 24), []
    while (head := fit(text[: room + 1], room)) != text:
        space = head.rfind(" ", room // 2)
        cut = _chinese_cut(text, len(head) - 1) if spoken() == "zh" else space if space > 0 else len(head) - 1
        folded.append(text[:cut])
        text = lead + text[cut:].lstrip()
    return [*folded, text]


def _chinese_cut(text: str, most: int) -> int:
    """Between any two characters, but not inside a Latin word, before a closing mark or after an opening one."""
    for cut in range(most, max(most // 2, 12), -1):
        before, after = text[cut - 1], text[cut]
        in_word = before.isascii() and after.isascii() and " " not in (before, after)
        if not (in_word or after in "，。、；：！？）”" or before in "（“"):
            return cut
    return most


def cell(value: object) -> str:
    if isinstance(value, list | tuple):
        value = ", ".join(map(cell, value))
    if isinstance(value, bool):
        return "yes" if value else "no"
    return "-" if value in (None, "") else clean(" ".join(str(value)[:1000].split()))


def table(
    rows: Iterable[Sequence[object]], headings: Sequence[str] = (), empty: str = "None.", indent: int = 0
) -> None:
    """One line a row. The widest columns are cut until the table fits the terminal."""
    body = [[cell(value) for value in row] for row in rows]
    if not body:
        return say(empty)
    lines = [[heading.upper() for heading in headings], *body] if headings else body
    widths = [max(map(width, column)) for column in zip(*lines, strict=True)]
    room = columns() - indent
    for _ in range(sum(widths) + 2 * (len(widths) - 1) - room):
        if max(widths) > _NARROWEST:
            widths[widths.index(max(widths))] -= 1
    for number, line in enumerate(lines):
        cells = [fit(text, size) for text, size in zip(line, widths, strict=True)]
        row = "  ".join(padded(text, size) for text, size in zip(cells, widths, strict=True))
        print(" " * indent + styled(fit(row.rstrip(), room), "dim" if headings and not number else None))
    return None


def details(fields: Mapping[str, object]) -> None:
    """Labelled values, whole. Empty ones are left out."""
    shown = {label: value for label, value in fields.items() if value not in (None, "", [], {})}
    room = max(map(width, shown), default=0) + 2
    for label, value in shown.items():
        text = clean(value) if isinstance(value, str) else cell(value)
        print(styled(padded(label, room), "dim") + text.rstrip().replace("\n", "\n" + " " * room))


def when(moment: str | None) -> str | None:
    """A stored time on the user's clock, with as much of the date as is needed."""
    if moment is None:
        return None
    local, now = datetime.fromisoformat(moment).astimezone(), datetime.now()
    form = tr("%a %d %b %H:%M") if local.year == now.year else "%Y-%m-%d %H:%M"
    return dated(local, "%H:%M:%S" if local.date() == now.date() else form)


def elapsed(start: str, end: str | None = None) -> str:
    until = datetime.fromisoformat(end) if end else datetime.now().astimezone()
    minutes, seconds = divmod(round(abs((until - datetime.fromisoformat(start)).total_seconds())), 60)
    hours, minutes = divmod(minutes, 60)
    if hours >= 48:
        return tr("{days}d", days=hours // 24)
    if hours:
        return tr("{hours}h{minutes:02}m", hours=hours, minutes=minutes)
    if minutes:
        return tr("{minutes}m{seconds:02}s", minutes=minutes, seconds=seconds)
    return tr("{seconds}s", seconds=seconds)
