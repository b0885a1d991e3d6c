"""A request that is sent twice acts once: the reply to a change is stored with the change."""

import asyncio
import hashlib
import time
from collections.abc import Awaitable, Callable

import msgspec

from vivad.api.call import Call
from vivad.api.queries import is_spent, save_reply, saved_reply
from vivad.model.errors import VivaError
from vivad.model.record import stamp
from vivad.store.store import Store

KEPT_SECONDS = 24 * 3600  # A later repeat is refused.


class Replies:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._underway: dict[str, asyncio.Event] = {}

    async def once(self, call: Call, id: str, content: object, act: Callable[[], Awaitable[object]]) -> object:
        key = f"{call.actor.id} {id}"
        digest = hashlib.sha256(msgspec.json.encode(content, order="sorted")).hexdigest()
        while key in self._underway:
            await self._underway[key].wait()
        if known := saved_reply(self._store, key):
            if known[0] != digest:
                raise VivaError("CONFLICT", f"request id {id!r} was used for another request", "Use a fresh id.")
            return msgspec.Raw(known[1])
        if is_spent(self._store, key):
            message = "this request was carried out more than a day ago, so it was not repeated"
            raise VivaError(
                "CONFLICT", message, "See `vivactl task list`. To have it done again, give the command once more."
            )
        call.key = f"{key} {digest}"
        call.remember = lambda result: self._save(key, digest, result)
        self._underway[key] = asyncio.Event()
        try:
            return await act()
        finally:
            self._underway.pop(key).set()

    def _save(self, key: str, digest: str, result: object) -> None:
        save_reply(self._store, key, stamp(), digest, msgspec.json.encode(result), stamp(time.time() - KEPT_SECONDS))
