"""Reading a run's output."""

import asyncio
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

from msgspec import Meta

from vivad.agents.transcript import page
from vivad.api.call import Call
from vivad.api.command import Id, command
from vivad.knowledge.private_text import PrivateTextFilter
from vivad.model.errors import VivaError
from vivad.model.execution import Execution
from vivad.model.grant import forbidden
from vivad.model.options import about
from vivad.model.work import Task
from vivad.runs.log_waiters import LogWaiters
from vivad.runs.queue import Queue
from vivad.runs.runs import Runs
from vivad.sandbox.passed import PassedValues
from vivad.store.store import Store
from vivad.system.component import component


class Page(Id):
    offset: Annotated[int, Meta(ge=0, le=2**53), about("`offset` from the answer before.")] = 0
    raw: Annotated[bool, about("The CLI's own stream, in place of a transcript.")] = False
    check: Annotated[bool, about("The output of the run's check.")] = False
    seconds: Annotated[float, Meta(ge=0, le=50), about("How long to wait if there is nothing new.")] = 0


@component
class LogsHandlers:
    store: Store
    log_waiters: LogWaiters
    passed_values: PassedValues
    queue: Queue
    runs: Runs

    @command("logs", needs="anyone")
    async def logs(self, call: Call, args: Page) -> dict[str, Any]:
        """A page of an execution's output. Ask again from `offset` until it stops moving; `done` marks the end."""
        if args.seconds and not await self._started(call, args):
            return {"id": args.id, "text": "", "offset": 0, "done": False}
        execution = call.execution(args.id)
        run = self.runs.live.get(execution.id)
        news = self.log_waiters.next_news(run) if run and args.seconds else None
        answer = await self._page(call, execution, args)
        if news and answer["offset"] == args.offset and not answer["done"]:
            with suppress(TimeoutError):
                await asyncio.wait_for(news.wait(), args.seconds)
            answer = await self._page(call, execution, args)
        return answer

    async def _started(self, call: Call, args: Page) -> bool:
        """To follow a task that is only queued is to wait for its next run."""
        subject = call.subject(args.id)

        def begun() -> bool:
            return bool(self.runs.of_task(subject.id)) or not self.queue.of_task(subject.id)

        return not isinstance(subject, Task) or await self.store.until(begun, args.seconds)

    async def _page(self, call: Call, execution: Execution, args: Page) -> dict[str, Any]:
        reader, path = execution.reader, Path(execution.output_path)
        final = execution.collected
        if execution.settled and not execution.folder.exists():
            message = f"the log of {execution.id} is not kept here: it passed log_retention, or the run was imported"
            raise VivaError("NOT_FOUND", message, f"Read its transcript with `vivactl session show {execution.id}`.")
        if args.check:
            if not execution.options.check:
                raise VivaError("NOT_FOUND", f"{execution.id} has no check", "Give a run one with --check.")
            self.passed_values.read(execution.spec.passed)  # so that they are masked after a restart too
            reader, path, final = None, execution.folder / "check" / path.name, execution.settled
        # An echoed brief or a tool's result can hold the member's personal memory.
        foreign = bool(call.caller and call.caller.member_id != execution.member_id)
        if foreign and execution.options.interactive and not args.check:
            raise forbidden("another member's terminal is private", f"See its changes: vivactl diff {execution.id}")
        if foreign and reader and args.raw:
            raise forbidden("another member's raw stream is private", "Leave --raw out, to see what its agent said.")
        text, offset = await asyncio.to_thread(
            page, reader, path, args.offset, args.raw, self.store.secrets, final, foreign
        )
        if call.caller:
            text = await PrivateTextFilter(self.store, call.caller).page(text)
        return {"id": execution.id, "text": text, "offset": offset, "done": final and offset == args.offset}
