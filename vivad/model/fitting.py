"""A text, cut to what a service takes."""

from typing import Literal

Unit = Literal["utf-8", "utf-16-le"]  # services count bytes, or characters as JavaScript does


def size(text: str, unit: Unit) -> int:
    return len(text.encode(unit, "replace")) // len(" ".encode(unit))


def fit(text: str, room: int, unit: Unit) -> str:
    """The last line says what to run next, so it stays if it can."""
    if size(text, unit) <= room:
        return text
    hint = text.rpartition("\n")[2]
    end = f"…\n{hint}" if size(hint, unit) < room // 2 else "…"
    kept = max(room - size(end, unit), 0) * len(" ".encode(unit))
    return text.encode(unit, "replace")[:kept].decode(unit, "ignore") + end
