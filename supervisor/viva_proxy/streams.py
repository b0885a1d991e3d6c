"""Connections, and copying between two of them."""

import asyncio
from typing import NamedTuple

CHUNK = 1 << 18


class Stream(NamedTuple):
    reader: asyncio.StreamReader
    writer: asyncio.StreamWriter


async def join(one: Stream, other: Stream) -> None:
    """Until both have said all, or either breaks. The caller closes them."""
    copies = [asyncio.create_task(_copy(one, other)), asyncio.create_task(_copy(other, one))]
    try:
        await asyncio.gather(*copies)
    finally:
        for copy in copies:
            copy.cancel()


async def _copy(source: Stream, target: Stream) -> None:
    while data := await source.reader.read(CHUNK):
        target.writer.write(data)
        await target.writer.drain()
    if target.writer.can_write_eof():
        target.writer.write_eof()
    else:
        target.writer.close()
