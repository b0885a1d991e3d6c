"""The daemon itself, and the one screen that tells how things stand."""

import asyncio
import os
from functools import cache
from itertools import islice
from typing import Any

import msgspec

from vivad import __version__
from vivad.agents.catalog.files import Catalogs
from vivad.api.call import Call
from vivad.api.command import COMMANDS, command
from vivad.api.gate import Gate
from vivad.api.views import dispatch_view, execution_view
from vivad.model.errors import VivaError
from vivad.model.execution import Execution
from vivad.model.home import Home
from vivad.model.notice import NextStep, Notice
from vivad.model.options import Arguments
from vivad.model.record import stamp
from vivad.model.settings import MAX_RUNNING, PAUSED
from vivad.policy.holds import Holds
from vivad.protocol.address import PROTOCOL
from vivad.runs.queue import Queue
from vivad.runs.runs import Runs
from vivad.schedule.schedules import Schedules
from vivad.store.store import Store
from vivad.system.background import Background
from vivad.system.component import component

SHOWN = 20
_OF_A_RUN = ("id", "task_id", "member_id", "member", "title", "status", "verdict", "tool", "pid", "started_at")


class Dismissal(Arguments):
    id: str | None = None
    all: bool = False


@component
class StatusHandlers:
    store: Store
    home: Home
    background: Background
    catalogs: Catalogs
    gate: Gate
    holds: Holds
    queue: Queue
    runs: Runs
    schedules: Schedules

    @command("daemon.info", tool=False)
    def info(self, call: Call, args: Arguments) -> dict[str, Any]:
        """The daemon's process, version and paths."""
        home = self.home
        return {
            "pid": os.getpid(),
            "version": __version__,
            "protocol": PROTOCOL,
            "started_at": self.background.started_at,
            "home": str(home.path),
            "socket": str(home.socket),
        }

    @command("daemon.stop", tool=False)
    def stop(self, call: Call, args: Arguments) -> dict[str, Any]:
        """End the daemon. Runs go on."""
        asyncio.get_running_loop().call_soon(self.background.stopping.set)
        return self.info(call, args)

    @command("status")
    def status(self, call: Call, args: Arguments) -> dict[str, Any]:
        """What runs, what waits and why, what needs the owner, and what fires next."""
        queue = self.queue
        recent = self.runs.recent(3)
        queued = queue.first(SHOWN)
        result: dict[str, Any] = {
            "daemon": self.info(call, args)
            | {"max_running": self.store.settings[MAX_RUNNING], "paused": self.store.settings[PAUSED]},
            "counts": dict(self.store.execute("SELECT id, n FROM counts").fetchall()) | {"queued": len(queue)},
            "running": [self._glance(run.execution) for run in islice(self.runs.live.values(), SHOWN)],
            "recent": [self._glance(execution) for execution in recent],
            "queued": [dispatch_view(self.store, self.queue, dispatch) for dispatch in queued],
            "attention": self._attention(),
            "upcoming": self.schedules.upcoming(),
        }
        result["counts"]["attention"] += self.catalogs.problem is not None
        self.holds.look_soon()
        return result

    @command("dismiss", changes=True)
    def dismiss(self, call: Call, args: Dismissal) -> dict[str, Any]:
        """Take a notice, a task's notices or all of them off the list of what needs the owner."""
        if args.all == (args.id is not None):
            raise VivaError("USAGE", "give an id, or --all", "`vivactl status` lists the ids.")
        if args.all:
            return {"dismissed": self.store.notices.clear_where("1")}
        found = self.store[Notice].matches(args.id or "")
        subject = found[0].id if len(found) == 1 else call.subject(args.id or "").id
        return {"dismissed": self.store.notices.clear_where("id = ?1 OR task_id = ?1", subject)}

    @command("commands", needs="anyone", tool=False)
    def commands(self, call: Call, args: Arguments) -> list[dict[str, Any]]:
        """The commands that the caller may use, each with the JSON Schema of its arguments."""
        usable = []
        for each in COMMANDS.values():
            try:
                self.gate.authorize(call, each, {})
            except VivaError:
                continue
            schema = _schema(each.arguments, each.owners_options if call.caller else frozenset())
            facts = {"needs": each.needs, "changes": each.changes, "tool": each.tool, "arguments": schema}
            usable.append({"name": each.name, "description": each.description, **facts})
        return usable

    def _glance(self, execution: Execution) -> dict[str, Any]:
        view = execution_view(self.store, execution)
        return {name: view[name] for name in _OF_A_RUN}

    def _attention(self) -> list[dict[str, Any]]:
        notices = self.store.notices.first(SHOWN)
        self.catalogs.current()
        if problem := self.catalogs.problem:
            notices.insert(
                0,
                Notice(
                    id="catalog", kind="catalog", text=problem.message, action=NextStep(advice=problem.hint), at=stamp()
                ),
            )
        return [
            msgspec.structs.asdict(each) | {"title": each.task_id and self.store.task_title(each.task_id)}
            for each in notices[:SHOWN]
        ]


@cache
def _schema(arguments: type, hidden: frozenset[str]) -> dict[str, Any]:
    _, schemas = msgspec.json.schema_components([arguments])
    schema: dict[str, Any] = schemas.pop(arguments.__name__) | ({"$defs": schemas} if schemas else {})
    return schema | {"properties": {name: kind for name, kind in schema["properties"].items() if name not in hidden}}
