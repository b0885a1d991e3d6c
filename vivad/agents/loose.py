"""JSON whose shape nobody promised: a missing field, or one of another type, reads as empty."""

LARGEST_NUMBER = 1e15  # above any count, cost or time, and within what SQLite and floats hold exactly


class Loose:
    __slots__ = ("value",)

    def __init__(self, value: object) -> None:
        self.value = value

    def __getitem__(self, name: str) -> "Loose":
        return Loose(self.fields.get(name))

    def __bool__(self) -> bool:
        return bool(self.value)

    @property
    def fields(self) -> dict[str, object]:
        return self.value if isinstance(self.value, dict) else {}

    @property
    def items(self) -> list["Loose"]:
        return [Loose(item) for item in self.value] if isinstance(self.value, list) else []

    @property
    def text(self) -> str:
        return self.value if isinstance(self.value, str) else ""

    @property
    def amount(self) -> float | None:
        value = self.value
        if isinstance(value, int | float) and not isinstance(value, bool) and 0 <= value < LARGEST_NUMBER:
            return value
        return None

    @property
    def number(self) -> float:
        return self.amount or 0

    @property
    def prose(self) -> str:
        """Content that is either a string or a list of blocks, some of them text."""
        return self.text or "\n".join(block["text"].text for block in self.items if block["text"].text)
