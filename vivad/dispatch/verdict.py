"""What a run's own output says of it."""

import asyncio
from pathlib import Path
from typing import Any

from viva_supervisor import Ending
from vivad.agents.stream import Stream
from vivad.dispatch.runs import Run
from vivad.viva import Viva


async def read_outcome(viva: Viva, run: Run, ending: Ending) -> dict[str, Any]:
    """The changes to make to the execution of a run that has ended."""
    execution = run.execution
    stream = Stream(execution.reader, Path(execution.output_path), execution.engine.model, viva.secrets)
    code = None if execution.status == "stopped" else ending.exit_code
    outcome = await asyncio.to_thread(stream.conclude, code) if execution.reader else stream.conclude(code)
    return {
        "summary": outcome.summary,
        "session_id": outcome.session_id,
        "usage": outcome.usage,
        "cost_usd": outcome.cost_usd,
        "failure_reason": execution.failure_reason or outcome.failure_reason,
        "detail": execution.detail or outcome.detail,
        "attention": outcome.attention,
    }
