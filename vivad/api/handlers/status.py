"""The daemon itself, and the one screen that tells how things stand."""

import asyncio
import os
from functools import cache
from itertools import islice
from typing import Any

import msgspec

from vivad import __version__
from vivad.api.call import Call
from vivad.api.command import COMMANDS, command
from vivad.api.gate import authorize
from vivad.api.views import dispatch_view, execution_view, task_title
from vivad.model.errors import VivaError
from vivad.model.execution import Execution, Notice
from vivad.model.options import Arguments
from vivad.model.record import stamp
from vivad.protocol.address import PROTOCOL
from vivad.runs.queue import MAX_RUNNING, PAUSED, Queue
from vivad.runs.runs import Runs
from vivad.viva import Viva

SHOWN = 20
_OF_A_RUN = ("id", "task_id", "member_id", "member", "title", "status", "verdict", "tool", "pid", "started_at")


class Dismissal(Arguments):
    id: str | None = None
    all: bool = False


@command("daemon.info", tool=False)
def info(call: Call, args: Arguments) -> dict[str, Any]:
    """The daemon's process, version and paths."""
    home = call.viva.home
    return {
        "pid": os.getpid(),
        "version": __version__,
        "protocol": PROTOCOL,
        "started_at": call.viva.started_at,
        "home": str(home.path),
        "socket": str(home.socket),
    }


@command("daemon.stop", tool=False)
def stop(call: Call, args: Arguments) -> dict[str, Any]:
    """End the daemon. Runs go on."""
    asyncio.get_running_loop().call_soon(call.viva.stopping.set)
    return info(call, args)


@command("status")
def status(call: Call, args: Arguments) -> dict[str, Any]:
    """What runs, what waits and why, what needs the owner, and what fires next."""
    viva, queue = call.viva, call.viva[Queue]
    recent = viva[Runs].recent(3)
    queued = queue.first(SHOWN)
    result: dict[str, Any] = {
        "daemon": info(call, args) | {"max_running": viva.settings[MAX_RUNNING], "paused": viva.settings[PAUSED]},
        "counts": dict(viva.store.execute("SELECT id, n FROM counts").fetchall()) | {"queued": len(queue)},
        "running": [_glance(viva, run.execution) for run in islice(viva[Runs].live.values(), SHOWN)],
        "recent": [_glance(viva, execution) for execution in recent],
        "queued": [dispatch_view(viva, dispatch) for dispatch in queued],
        "attention": _attention(viva),
        "upcoming": [],
    }
    result["counts"]["attention"] += viva.catalogs.problem is not None
    for add in viva.hooks.status:
        add(result)
    return result


@command("dismiss", changes=True)
def dismiss(call: Call, args: Dismissal) -> dict[str, Any]:
    """Take a notice, a task's notices or all of them off the list of what needs the owner."""
    if args.all == (args.id is not None):
        raise VivaError("USAGE", "give an id, or --all", "`vivactl status` lists the ids.")
    if args.all:
        return {"dismissed": call.viva.notices.clear_where("1")}
    found = call.viva.store[Notice].matches(args.id or "")
    subject = found[0].id if len(found) == 1 else call.subject(args.id or "").id
    return {"dismissed": call.viva.notices.clear_where("id = ?1 OR task_id = ?1", subject)}


@command("commands", needs="anyone", tool=False)
def commands(call: Call, args: Arguments) -> list[dict[str, Any]]:
    """The commands that the caller may use, each with the JSON Schema of its arguments."""
    usable = []
    for each in COMMANDS.values():
        try:
            authorize(call, each, {})
        except VivaError:
            continue
        schema = _schema(each.arguments, each.owners_options if call.caller else frozenset())
        facts = {"needs": each.needs, "changes": each.changes, "tool": each.tool, "arguments": schema}
        usable.append({"name": each.name, "description": each.description, **facts})
    return usable


@cache
def _schema(arguments: type, hidden: frozenset[str]) -> dict[str, Any]:
    _, schemas = msgspec.json.schema_components([arguments])
    schema: dict[str, Any] = schemas.pop(arguments.__name__) | ({"$defs": schemas} if schemas else {})
    return schema | {"properties": {name: kind for name, kind in schema["properties"].items() if name not in hidden}}


def _glance(viva: Viva, execution: Execution) -> dict[str, Any]:
    view = execution_view(viva, execution)
    return {name: view[name] for name in _OF_A_RUN}


def _attention(viva: Viva) -> list[dict[str, Any]]:
    notices = viva.notices.first(SHOWN)
    viva.catalog()
    if problem := viva.catalogs.problem:
        notices.insert(0, Notice(id="catalog", kind="catalog", text=problem.message, hint=problem.hint, at=stamp()))
    return [
        msgspec.structs.asdict(each) | {"title": each.task_id and task_title(viva, each.task_id)}
        for each in notices[:SHOWN]
    ]
