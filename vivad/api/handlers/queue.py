"""The queue."""

from typing import Any

from vivad.api.call import Call
from vivad.api.command import command
from vivad.api.handlers.config import change_setting
from vivad.api.views import dispatch_view
from vivad.model.options import Arguments, Limit
from vivad.policy.holds import Holds
from vivad.runs.queue import PAUSED, Queue


class Listing(Arguments):
    limit: Limit = 200


@command("queue.list", needs="anyone")
def list_(call: Call, args: Listing) -> list[dict[str, Any]]:
    """What waits, in the order in which it will start, and why it waits."""
    visible = [dispatch for dispatch in call.viva[Queue].all() if call.sees(dispatch.task_id)]
    return [dispatch_view(call.viva, dispatch) for dispatch in visible[: args.limit]]


@command("queue.pause", changes=True)
def pause(call: Call, args: Arguments) -> dict[str, Any]:
    """Start nothing new. What is running goes on."""
    return _set_paused(call, True)


@command("queue.resume", changes=True)
def resume(call: Call, args: Arguments) -> dict[str, Any]:
    """Let queued work start again, and lift every account's hold."""
    return _set_paused(call, False) | {"lifted": call.viva[Holds].lift_all()}


def _set_paused(call: Call, paused: bool) -> dict[str, Any]:
    change_setting(call.viva, PAUSED, paused)
    return {"paused": paused, "queued": len(call.viva[Queue])}
