"""How an agent's events read in a transcript."""

import json
from collections.abc import Collection, Iterator
from itertools import groupby

from vivad.agents import events
from vivad.agents.display import excerpt
from vivad.agents.loose import Loose
from vivad.model.language import english
from vivad.model.redaction import redact_part
from vivad.model.transcript import Label, labelled

LONGEST_MESSAGE = 200_000
LONGEST_CALL = 2000
LONGEST_RESULT = 4000
RESULT_LINES = 20
TELLING_ARGUMENTS = ("command", "pattern", "file_path", "filePath", "path", "url", "query", "skill")


def describe(shown: list[events.AgentEvent], secrets: Collection[str], before: str) -> str:
    entries = (entry for entry, _ in groupby(_entries(shown, secrets, before)) if entry[1])  # CLIs repeat their errors
    return "".join(labelled(label, text) for label, text in entries)


def _entries(shown: list[events.AgentEvent], secrets: Collection[str], before: str) -> Iterator[tuple[Label, str]]:
    for printed, run in groupby(shown, lambda event: isinstance(event, events.Printed)):
        if printed:  # together, and with the log `before` this page, since a private key has many lines
            text = "\n".join(event.text for event in run if isinstance(event, events.Printed))
            text = redact_part(before + text, len(before), len(before) + len(text), secrets)
            yield "output", excerpt(text, 2 * LONGEST_MESSAGE, secrets)
        else:
            yield from filter(None, (_entry(event, secrets) for event in run))
        before = ""


def _entry(event: events.AgentEvent, secrets: Collection[str]) -> tuple[Label, str] | None:
    match event:
        case events.Said(text, aside):
            return "aside" if aside else "agent", excerpt(text, LONGEST_MESSAGE, secrets)
        case events.Called(_, tool, arguments):
            return "call", excerpt(f"{tool}: {_gist(arguments)}", LONGEST_CALL, secrets)
        case events.Returned(_, text, failed):
            kept = excerpt(text, LONGEST_RESULT, secrets).split("\n")[:RESULT_LINES]
            more = text.strip().count("\n") + 1 - len(kept)
            kept += [f"… {more} more lines"] if more > 0 else []
            return "failed" if failed else "result", "\n".join(kept) or "(empty)"
        case events.Trouble(message):
            return "retry" if event.retrying else "error", excerpt(message, LONGEST_CALL, secrets)
        case events.Denied(tool):
            return "denied", excerpt(tool, LONGEST_CALL, secrets)
        case events.Swapped(model):
            return "note", excerpt(english(f"The model was changed to {model}."), LONGEST_CALL, secrets)
        case events.Remark(text):
            return "note", excerpt(text, LONGEST_CALL, secrets)
    return None


def _gist(arguments: dict[str, object]) -> str:
    for name in TELLING_ARGUMENTS:
        if text := Loose(arguments)[name].text:
            return text
    try:
        return json.dumps(arguments, ensure_ascii=False)
    except RecursionError:
        return "…"
