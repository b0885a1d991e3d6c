"""The queue."""

from typing import Any

from vivad.accounts.holds import Holds
from vivad.commands.config import change_setting
from vivad.control.call import Call
from vivad.control.command import command
from vivad.control.views import dispatch_view
from vivad.dispatch.queue import PAUSED, Queue
from vivad.model.options import Arguments, Limit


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
