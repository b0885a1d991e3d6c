"""What one run prints is retold to others, and may echo knowledge that is not theirs: `cat $VIVA_BRIEF` will do."""

import asyncio
from contextlib import closing
from functools import cached_property
from typing import Any

from vivad.knowledge import queries
from vivad.knowledge.briefing import LONGEST_LISTED
from vivad.knowledge.quotes import Quotes
from vivad.model.execution import Execution
from vivad.store.database import read_only
from vivad.store.store import Store

PRIVATE = "[private]"
WITHHELD = f"{PRIVATE} (withheld whole: it may quote much that is not yours. The owner can read it.)"
COMPARED = 4000  # characters of a body
MOST_COMPARED = 200_000  # characters in all
# The fields of an answer that quote a run's output, themselves or in their `text`.
_RETOLD = {"summary", "details", "output_tail", "review", "reviews", "feedback"}


class PrivateTextFilter:
    """Keeps from `reader` what was given to, or proposed by, the runs of its task tree and of the tasks it follows.

    The first text costs about a millisecond for each such entry, so the work is done off the loop. Where there is too
    much to compare, nothing is retold.
    """

    def __init__(self, store: Store, reader: Execution) -> None:
        self._store, self._reader = store, reader

    async def page(self, text: str) -> str:
        return await asyncio.to_thread(self._text, text)

    async def answer(self, value: Any) -> Any:
        """`value` is made of builtins."""
        return await asyncio.to_thread(self._value, value)

    def _text(self, text: str) -> str:
        return text and (self._unseen.replace(text, PRIVATE) if self._unseen else WITHHELD)

    def _value(self, value: Any, retold: bool = False) -> Any:
        if isinstance(value, list | tuple):
            return [self._value(item, retold) for item in value]
        if isinstance(value, dict):
            if isinstance(value.get("attempted"), dict):  # A refused proposal is as private as a recorded one.
                return value | {"attempted": value["attempted"] | {"args": {}}}
            quoting = _RETOLD | {"text"} if retold else _RETOLD
            return {name: self._value(item, name in quoting) for name, item in value.items()}
        return self._text(value) if retold and isinstance(value, str) else value

    @cached_property
    def _unseen(self) -> Quotes | None:
        texts, size = set(), 0
        with closing(read_only(self._store.path)) as db:
            for text in queries.unseen_texts(db, self._reader, COMPARED, LONGEST_LISTED):
                texts.add(text)
                if (size := size + len(text)) > MOST_COMPARED:
                    return None
        return Quotes(texts)
