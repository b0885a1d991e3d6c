"""Reading a log that is still growing, in pieces of bounded size."""

from collections.abc import Iterator
from typing import BinaryIO, NamedTuple

LONGEST_LINE = 2 << 20  # a longer event is a tool's output or an image, and is passed over


class Line(NamedTuple):
    data: bytes
    end: int  # the offset after it
    first: bool  # it starts a line
    whole: bool  # and is all of that line


def lines(log: BinaryIO, offset: int, final: bool, longest: int = LONGEST_LINE) -> Iterator[Line]:
    """The lines from `offset` on, long ones in pieces. One still being written is left until the log is `final`."""
    log.seek(max(offset - 1, 0))
    first = offset == 0 or log.read(1) == b"\n"
    while data := log.readline(longest):
        closed, short = data.endswith(b"\n"), len(data) < longest
        if short and not closed and not final:
            return
        offset += len(data)
        yield Line(data, offset, first, first and (closed or short))
        first = closed
