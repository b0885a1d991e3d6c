"""The daemon itself, and the one screen that tells how things stand."""

import asyncio
import os
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from itertools import islice
from typing import Any

import msgspec

from vivad import __version__
from vivad.agents.catalog.files import Catalogs
from vivad.api import queries
from vivad.api.call import Call
from vivad.api.command import Handler, handles
from vivad.api.gate import Gate
from vivad.api.views import dispatch_view
from vivad.delivery.integration.timing import IntegrationTiming
from vivad.model.errors import VivaError
from vivad.model.execution import Execution
from vivad.model.home import Home
from vivad.model.notice import NextStep, Notice
from vivad.model.options import Arguments
from vivad.model.record import stamp
from vivad.model.settings import MAX_RUNNING, PAUSED, SANDBOX
from vivad.model.task_result import State
from vivad.policy.holds import Holds
from vivad.protocol.address import PROTOCOL
from vivad.protocol.command import Command, reply_from
from vivad.protocol.status import (
    COMMANDS,
    DISMISS,
    INFO,
    STATUS,
    STOP,
    Counts,
    DaemonInfo,
    DaemonState,
    Dismissal,
    Dismissed,
    NoticeView,
    Overview,
    RunGlance,
    Usable,
)
from vivad.runs.queue import Queue
from vivad.runs.runs import Runs
from vivad.sandbox.spec import Sandboxes
from vivad.schedule.schedules import Schedules
from vivad.store.store import Store
from vivad.system.background import Background
from vivad.system.component import component
from vivad.worktrees.results import result_of

SHOWN = 20


@component
class StatusHandlers:
    store: Store
    home: Home
    background: Background
    catalogs: Catalogs
    command_table: dict[str, Handler]
    gate: Gate
    holds: Holds
    queue: Queue
    runs: Runs
    schedules: Schedules
    integration_timing: IntegrationTiming
    sandboxes: Sandboxes
    in_pool: Callable[[], bool]

    @handles(INFO)
    def info(self, call: Call, args: Arguments) -> DaemonInfo:
        return self._info()

    @handles(STOP)
    def stop(self, call: Call, args: Arguments) -> DaemonInfo:
        asyncio.get_running_loop().call_later(0.05, self.background.stopping.set)  # once this answer is out
        return self._info()

    @handles(STATUS)
    def status(self, call: Call, args: Arguments) -> Overview:
        store, notices = self.store, self.store.notices.first(SHOWN)
        counts = Counts(**queries.counts(store), queued=len(self.queue))
        self.catalogs.current()
        if problem := self.catalogs.problem:
            advice = NextStep(advice=problem.hint)
            notices.insert(0, Notice(id="catalog", kind="catalog", text=problem.message, action=advice, at=stamp()))
            counts.attention += 1
        self.holds.look_soon()
        return Overview(
            reply_from(
                DaemonState,
                self._info(),
                max_running=store.settings[MAX_RUNNING],
                paused=store.settings[PAUSED],
                sandbox=self.sandboxes.name if store.settings[SANDBOX] else "none",
                in_pool=self.in_pool(),
            ),
            counts,
            running=[self._glance(run.execution, "working") for run in islice(self.runs.live.values(), SHOWN)],
            recent=[
                self._glance(run, result_of(store, run.task_id, run.options.variant).state)
                for run in self.runs.recent(3)
            ],
            queued=[dispatch_view(store, self.queue, dispatch) for dispatch in self.queue.first(SHOWN)],
            attention=[
                reply_from(NoticeView, it, title=it.task_id and store.task_title(it.task_id)) for it in notices[:SHOWN]
            ],
            upcoming=self.schedules.upcoming(),
            integrating=self.integration_timing.under_way(),
        )

    @handles(DISMISS)
    def dismiss(self, call: Call, args: Dismissal) -> Dismissed:
        if args.all == (args.id is not None):
            raise VivaError("USAGE", "give an id, or --all", "`vivactl status` lists the ids.")
        found = self.store[Notice].matches(args.id or "")
        subject = None if args.id is None else found[0].id if len(found) == 1 else call.subject(args.id).id
        return Dismissed(queries.dismiss(self.store, subject))

    @handles(COMMANDS)
    def commands(self, call: Call, args: Arguments) -> list[Usable]:
        usable = []
        for command, _ in self.command_table.values():
            with suppress(VivaError):
                self.gate.authorize(call, command, {})
                schema = _schema(command, command.owners_options if call.run else frozenset())
                usable.append(reply_from(Usable, command, arguments=schema))
        return usable

    def _info(self) -> DaemonInfo:
        home = self.home
        return DaemonInfo(
            os.getpid(), __version__, PROTOCOL, self.background.started_at, str(home.path), str(home.socket)
        )

    def _glance(self, run: Execution, state: State) -> RunGlance:
        names = {"member": self.store.member_name(run.member_id), "title": self.store.task_title(run.task_id)}
        return reply_from(RunGlance, run, **names, task_state=state)


@cache
def _schema(command: Command[Any, Any], hidden: frozenset[str]) -> dict[str, Any]:
    _, schemas = msgspec.json.schema_components([command.arguments])
    schema: dict[str, Any] = schemas.pop(command.arguments.__name__) | ({"$defs": schemas} if schemas else {})
    return schema | {"properties": {name: kind for name, kind in schema["properties"].items() if name not in hidden}}
