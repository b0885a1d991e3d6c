"""An imported home starts nothing until the owner resumes the queue."""

from vivad.model.language import english
from vivad.model.notice import NextStep
from vivad.model.settings import IMPORTED, PAUSED
from vivad.store.store import Store
from vivad.system.component import component

_NOTICE = "imported"


@component
class ImportHold:
    store: Store

    def impose(self) -> None:
        """In the open transaction."""
        self.store.settings.put(PAUSED, True)
        self.store.settings.put(IMPORTED, True)
        text = english("This home was imported, so its queue is paused. What is queued may also run in the first home.")
        self.store.notices.post(_NOTICE, "import", text, NextStep("resume_queue"))

    def lift_if_resumed(self) -> None:
        if self.store.settings[IMPORTED] and not self.store.settings[PAUSED]:
            with self.store.transaction():
                self.store.settings.put(IMPORTED, False)
                self.store.notices.clear(_NOTICE)
                self.store.settings.announce()
