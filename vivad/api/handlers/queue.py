"""The queue."""

from typing import Any

from vivad.api.call import Call
from vivad.api.command import command
from vivad.api.handlers.config import ConfigHandlers
from vivad.api.views import dispatch_view
from vivad.model.options import Arguments, Limit
from vivad.model.settings import PAUSED
from vivad.policy.holds import Holds
from vivad.runs.queue import Queue
from vivad.store.store import Store
from vivad.system.component import component


class Listing(Arguments):
    limit: Limit = 200


@component
class QueueHandlers:
    store: Store
    config_handlers: ConfigHandlers
    holds: Holds
    queue: Queue

    @command("queue.list", needs="anyone")
    def list_(self, call: Call, args: Listing) -> list[dict[str, Any]]:
        """What waits, in the order in which it will start, and why it waits."""
        visible = [dispatch for dispatch in self.queue.all() if call.sees(dispatch.task_id)]
        return [dispatch_view(self.store, self.queue, dispatch) for dispatch in visible[: args.limit]]

    @command("queue.pause", changes=True)
    def pause(self, call: Call, args: Arguments) -> dict[str, Any]:
        """Start nothing new. What is running goes on."""
        return self._set_paused(call, True)

    @command("queue.resume", changes=True)
    def resume(self, call: Call, args: Arguments) -> dict[str, Any]:
        """Let queued work start again, and lift every account's hold."""
        return self._set_paused(call, False) | {"lifted": self.holds.lift_all()}

    def _set_paused(self, call: Call, paused: bool) -> dict[str, Any]:
        self.config_handlers.change_setting(PAUSED, paused)
        return {"paused": paused, "queued": len(self.queue)}
