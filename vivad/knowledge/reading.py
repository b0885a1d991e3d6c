"""Reading the database off the loop."""

import asyncio
import sqlite3
from collections.abc import Callable
from contextlib import closing
from typing import TypeVar

from vivad.store.database import read_only
from vivad.viva import Viva

T = TypeVar("T")


async def read_aside(viva: Viva, read: Callable[[sqlite3.Connection], T]) -> T:
    """Call `read` in a thread, on one snapshot."""

    def work() -> T:
        with closing(read_only(viva.home.database)) as db:
            db.execute("BEGIN")
            return read(db)

    return await asyncio.to_thread(work)
