"""Reading a run's output."""

import asyncio
from contextlib import suppress
from pathlib import Path

from vivad.agents.transcript import page
from vivad.api.call import Call
from vivad.api.command import handles
from vivad.knowledge.private_text import PrivateTextFilter
from vivad.model.errors import VivaError
from vivad.model.execution import Execution
from vivad.model.grant import forbidden
from vivad.model.work import Task
from vivad.protocol.execution import LOGS, LogPage, LogRequest
from vivad.runs.log_waiters import LogWaiters
from vivad.runs.queue import Queue
from vivad.runs.runs import Runs
from vivad.sandbox.passed import PassedValues
from vivad.store.store import Store
from vivad.system.component import component


@component
class LogsHandlers:
    store: Store
    log_waiters: LogWaiters
    passed_values: PassedValues
    queue: Queue
    runs: Runs

    @handles(LOGS)
    async def logs(self, call: Call, args: LogRequest) -> LogPage:
        if args.seconds and not await self._started(call, args):
            return LogPage(args.id, "", 0, False)
        execution = call.execution(args.id)
        run = self.runs.live.get(execution.id)
        news = self.log_waiters.next_news(run) if run and args.seconds else None
        answer = await self._page(call, execution, args)
        if news and answer.offset == args.offset and not answer.done:
            with suppress(TimeoutError):
                await asyncio.wait_for(news.wait(), args.seconds)
            answer = await self._page(call, execution, args)
        return answer

    async def _started(self, call: Call, args: LogRequest) -> bool:
        """To follow a task that is only queued is to wait for its next run."""
        subject = call.subject(args.id)

        def begun() -> bool:
            return bool(self.runs.of_task(subject.id)) or not self.queue.of_task(subject.id)

        return not isinstance(subject, Task) or await self.store.until(begun, args.seconds)

    async def _page(self, call: Call, execution: Execution, args: LogRequest) -> LogPage:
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
        foreign = bool(call.run and call.run.member_id != execution.member_id)
        if foreign and execution.options.interactive and not args.check:
            raise forbidden("another member's terminal is private", f"See its changes: vivactl diff {execution.id}")
        if foreign and reader and args.raw:
            raise forbidden("another member's raw stream is private", "Leave --raw out, to see what its agent said.")
        start = max(args.offset, path.stat().st_size - args.last) if args.last and path.exists() else args.offset
        text, offset = await asyncio.to_thread(page, reader, path, start, args.raw, self.store.secrets, final, foreign)
        if call.run:
            text = await PrivateTextFilter(self.store, call.run).page(text)
        return LogPage(execution.id, text, offset, final and offset == args.offset)
