"""Reading a run's output."""

import asyncio
from pathlib import Path
from typing import Any

from vivad.agents.transcript import page
from vivad.control.call import Call
from vivad.control.command import Id, command


class Page(Id):
    offset: int = 0
    raw: bool = False


@command("logs", needs="anyone")
async def logs(call: Call, args: Page) -> dict[str, Any]:
    """A page of an execution's output. Ask again from `offset` until it stops moving."""
    run = call.execution(args.id)
    path = Path(run.output_path)
    text, offset = await asyncio.to_thread(
        page, run.reader, path, args.offset, args.raw, call.viva.secrets, run.settled
    )
    return {"id": run.id, "text": text, "offset": offset}
