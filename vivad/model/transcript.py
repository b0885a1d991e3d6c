"""The labels of a transcript's entries. The daemon writes them in English, and a client words them for its reader."""

from typing import Literal

from vivad.model.language import marked, retold, tr

Label = Literal["agent", "aside", "call", "result", "failed", "retry", "error", "denied", "note", "output"]
_WORDS: dict[Label, str] = {
    "agent": marked("agent"),
    "aside": marked("aside"),
    "call": marked("call"),
    "result": marked("result"),
    "failed": marked("failed"),
    "retry": marked("retry"),
    "error": marked("error"),
    "denied": marked("denied"),
    "note": marked("note"),
    "output": marked("output"),
}
INDENT = " " * 7
MARGINS: dict[str, Label] = {label.ljust(len(INDENT)): label for label in _WORDS}  # how an entry begins


def labelled(label: Label | Literal["user"], text: str) -> str:
    """An entry has its label in the margin. Further lines are indented, so that none can pass for an entry."""
    return label.ljust(len(INDENT)) + text.replace("\n", "\n" + INDENT) + "\n"


def as_spoken(label: Label | None, text: str) -> tuple[str, str]:
    """Only a note or a retry can hold words of Viva's own."""
    return tr(_WORDS[label]) if label else "", retold(text) if label in ("note", "retry") else text
