"""Takes requests to the daemon, in order. While it is away they are kept on the disk, since GitHub never resends."""

import asyncio
import hashlib
import os
import sys
import time
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec.structs import replace

from vivactl.client import NOT_RUNNING, Client, Refusal
from vivad.protocol.trigger import PRESENT, Presented, Receipt

MOST_KEPT = 500
MOST_BYTES = 64 * 2**20
_ANSWER_SECONDS = 5  # GitHub waits for 10
_PAUSES = (1, 2, 5, 15, 60)  # seconds between tries
_SETTLED = ("NOT_FOUND", "CONFLICT")  # Its trigger is gone, or the daemon had taken it before it was kept.


class Kept(msgspec.Struct):
    id: str  # of the first try, which the daemon may have committed without answering
    request: Presented


class Backlog:
    def __init__(self, folder: Path) -> None:
        self._folder, self._turn, self._news = folder, asyncio.Lock(), asyncio.Event()

    async def present(self, request: Presented) -> Receipt:
        """It raises a Refusal or an OSError if the request is neither on record nor kept."""
        id = os.urandom(12).hex()
        try:
            async with asyncio.timeout(_ANSWER_SECONDS), self._turn:
                await self._catch_up()
                return await asyncio.to_thread(_ask, request, id)
        except TimeoutError:
            pass
        except Refusal as refusal:
            if refusal.code != NOT_RUNNING:
                raise
        self._keep(Kept(id, replace(request, kept=True)))
        return Receipt("kept")

    def look_again(self) -> None:
        self._news.set()

    async def work_off(self) -> None:
        """Without end. It sleeps while nothing is kept."""
        tries = 0
        while True:
            self._news.clear()
            with suppress(Refusal, OSError):
                async with self._turn:
                    await self._catch_up()
            pause, tries = (_PAUSES[min(tries, len(_PAUSES) - 1)], tries + 1) if self._files() else (None, 0)
            with suppress(TimeoutError):
                await asyncio.wait_for(self._news.wait(), pause)

    async def _catch_up(self) -> None:
        """One that fails stays, and does not hold up the others. The last holder of the port may be at it too."""
        for file in self._files():
            try:
                kept = msgspec.json.decode(file.read_bytes(), type=Kept)
                await asyncio.to_thread(_ask, kept.request, kept.id)
            except FileNotFoundError:
                continue
            except msgspec.DecodeError as error:
                print(f"{file} is damaged, and is dropped: {error}", file=sys.stderr)
            except Refusal as refusal:
                if refusal.code == NOT_RUNNING:
                    raise
                if refusal.code not in _SETTLED:
                    print(f"{file} is tried again later: {refusal.message}", file=sys.stderr)
                    continue
            file.unlink(missing_ok=True)

    def _keep(self, kept: Kept) -> None:
        """A signed payload takes one place, since whoever saw it can send it again."""
        request, files, content = kept.request, self._files(), msgspec.json.encode(kept)
        mark = hashlib.sha256(f"{request.name}/".encode() + request.payload).hexdigest() if request.signed else kept.id
        if any(each.stem.endswith(mark) for each in files):
            return
        if len(files) >= MOST_KEPT or sum(each.stat().st_size for each in files) + len(content) > MOST_BYTES:
            raise OSError("the daemon is away, and no more requests can be kept")
        self._folder.mkdir(0o700, exist_ok=True)
        with (draft := self._folder / f"{os.getpid()}.draft").open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(self._folder / f"{time.time_ns():020}-{mark}.json")
        self.look_again()

    def _files(self) -> list[Path]:
        return sorted(self._folder.glob("*.json"))


def _ask(request: Presented, id: str) -> Receipt:
    with Client(patience=0) as client:
        return client.ask(PRESENT, request, id)
