"""What a run has spent so far, with each model call counted once."""

from collections import deque

from vivad.agents.events import Billed, Spent
from vivad.agents.outcome import Spend

RECENT_MESSAGES = 64  # the lines of one message are adjacent, but for those of parallel sub-agents


class Meter:
    def __init__(self, earlier: Spend) -> None:
        self._earlier = earlier
        self._billed = Spend()
        self._unbilled = Spend()
        self._counted: deque[str] = deque(maxlen=RECENT_MESSAGES)

    @property
    def spend(self) -> Spend:
        return self._billed + self._unbilled

    def take(self, event: Spent | Billed) -> None:
        if isinstance(event, Spent):
            if not event.message or event.message not in self._counted:
                self._counted.append(event.message[:200])
                self._unbilled += event.spend
        elif event.spend != Spend():
            self._billed = event.spend.since(self._earlier) if event.whole_session else self._billed + event.spend
            self._unbilled = Spend()
