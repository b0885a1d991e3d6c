"""A run's log for people, page by page: as a transcript, or raw. A page depends only on its offset."""

import json
import os
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import BinaryIO, NamedTuple

from vivad.agents import events
from vivad.agents.display import CONTEXT, escaped, plain
from vivad.agents.lines import LONGEST_LINE, Line, lines
from vivad.agents.readers import READERS, Reader
from vivad.agents.wording import describe
from vivad.model.language import english
from vivad.model.redaction import redact, redact_part

PAGE = 256 << 10  # bytes of log, after which a page takes no further passage


class Passage(NamedTuple):
    """One line, or all the lines of a message that was streamed in pieces, since a secret can span them."""

    end: int
    told: list[events.AgentEvent]
    streamed: str = ""


def page(
    reader: str | None, path: Path, offset: int, raw: bool, secrets: Iterable[str], final: bool, said_only: bool = False
) -> tuple[str, int]:
    """The text from byte `offset` on, and the next page's offset. There is no more for now when the two are equal.

    Until the log is `final`, an unfinished line or message is held back: its end may turn it into a secret.
    `said_only` leaves out all but the agent's own messages.
    """
    if not path.exists():
        return "", offset
    hidden = tuple(secrets)
    with path.open("rb") as log:
        if not reader or (raw and not READERS[reader].in_pieces):
            text, end = _verbatim(log, offset, _page_end(log, offset, final), hidden)
            return escaped(text) if raw else plain(text, hidden), end
        passages = _passages(READERS[reader], lines(log, offset, final, PAGE if raw else LONGEST_LINE), final)
        if said_only:
            return _transcript(log, offset, map(_only_said, passages), hidden)
        return _raw(log, offset, passages, hidden) if raw else _transcript(log, offset, passages, hidden)


def _transcript(log: BinaryIO, offset: int, passages: Iterator[Passage], secrets: Collection[str]) -> tuple[str, int]:
    shown: list[events.AgentEvent] = []
    end = offset
    for passage in passages:
        shown += passage.told
        end = passage.end
        if end - offset >= PAGE:
            break
    return describe(shown, secrets, _before(log, offset)), end


def _only_said(passage: Passage) -> Passage:
    return Passage(passage.end, [event for event in passage.told if isinstance(event, events.Said) and not event.aside])


def _raw(log: BinaryIO, offset: int, passages: Iterator[Passage], secrets: Collection[str]) -> tuple[str, int]:
    end = offset
    for passage in passages:
        masked = redact(passage.streamed, secrets)
        if masked != passage.streamed:
            if end > offset:
                break
            return json.dumps({"type": "viva.redacted", "text": masked}) + "\n", passage.end
        end = passage.end
        if end - offset >= PAGE:
            break
    text, end = _verbatim(log, offset, end, secrets)
    return escaped(text), end


def _passages(reader: Reader, source: Iterator[Line], final: bool) -> Iterator[Passage]:
    pieces: list[events.Said | events.Draft] = []
    between: list[events.AgentEvent] = []
    end = size = 0
    for line in source:
        read = _read(reader, line)
        piece = read[-1] if read else None
        if isinstance(piece, events.Draft) or (isinstance(piece, events.Said) and piece.piece):
            pieces.append(piece)
            between += read[:-1]
        elif pieces and line.whole and isinstance(piece, events.Printed | None):  # stderr does not end a message
            between += read
        else:
            if pieces:
                yield _joined(end, pieces, between)
            pieces, between, size = [], [], 0
            yield Passage(line.end, read)
            continue
        end, size = line.end, size + len(line.data)
        if size >= LONGEST_LINE * (1 if pieces[-1].text[-1:].isspace() else 2):  # between words, if it can be
            yield _joined(end, pieces, between)
            pieces, between, size = [], [], 0
    if pieces and final:
        yield _joined(end, pieces, between)


def _read(reader: Reader, line: Line) -> list[events.AgentEvent]:
    if line.whole:
        return reader.read(line.data)
    return [events.Remark(english("A very long line is left out here; --raw shows it."))] if line.first else []


def _joined(end: int, pieces: list[events.Said | events.Draft], between: list[events.AgentEvent]) -> Passage:
    text = "".join(piece.text for piece in pieces)
    return Passage(end, [*between, events.Said(text)] if isinstance(pieces[0], events.Said) else between, text)


def _page_end(log: BinaryIO, offset: int, final: bool) -> int:
    log.seek(offset)
    data = log.read(PAGE)
    if final and len(data) < PAGE:
        return offset + len(data)
    return offset + (data.rfind(b"\n") + 1 or (PAGE if len(data) == PAGE else 0))


def _verbatim(log: BinaryIO, start: int, end: int, secrets: Collection[str]) -> tuple[str, int]:
    """The bytes from `start` to about `end` as redacted text, and where they really end."""
    if end <= start:
        return "", start
    before = _before(log, start)
    data = os.pread(log.fileno(), end - start + CONTEXT, start)
    size = min(end - start, len(data))
    if size >= PAGE and data[size - 1] != ord("\n"):
        # Within a long line, stop where what follows is already written, and between characters.
        size -= CONTEXT
        size -= next((back for back in range(4) if data[size - back] & 0xC0 != 0x80), 0)
    text, after = data[:size].decode(errors="replace"), data[size:].decode(errors="replace")
    return redact_part(before + text + after, len(before), len(before) + len(text), secrets), start + size


def _before(log: BinaryIO, offset: int) -> str:
    return os.pread(log.fileno(), min(offset, CONTEXT), max(offset - CONTEXT, 0)).decode(errors="replace")
