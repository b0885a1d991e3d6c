"""The queue."""

from vivad.api.call import Call
from vivad.api.command import handles
from vivad.api.views import dispatch_view
from vivad.model.options import Arguments
from vivad.model.settings import PAUSED
from vivad.policy.holds import Holds
from vivad.protocol.queue import LIST, PAUSE, RESUME, Listing, QueuedView, QueueState, Resumed
from vivad.runs.queue import Queue
from vivad.store.store import Store
from vivad.system.component import component


@component
class QueueHandlers:
    store: Store
    holds: Holds
    queue: Queue

    @handles(LIST)
    def list_(self, call: Call, args: Listing) -> list[QueuedView]:
        visible = [dispatch for dispatch in self.queue.all() if call.sees(dispatch.task_id)]
        return [dispatch_view(self.store, self.queue, dispatch) for dispatch in visible[: args.limit]]

    @handles(PAUSE)
    def pause(self, call: Call, args: Arguments) -> QueueState:
        self.store.settings.change(PAUSED, True)
        return QueueState(True, len(self.queue))

    @handles(RESUME)
    def resume(self, call: Call, args: Arguments) -> Resumed:
        self.store.settings.change(PAUSED, False)
        return Resumed(False, len(self.queue), self.holds.lift_all())
