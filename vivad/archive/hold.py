"""An imported home starts nothing until the owner resumes the queue."""

from vivad.runs.queue import PAUSED
from vivad.store.settings import Setting
from vivad.viva import Viva

IMPORTED = Setting(
    "held_after_import", bool, False, "Whether schedules wait for `vivactl queue resume` after an import."
)
_NOTICE = "imported"


class ImportHold:
    def __init__(self, viva: Viva) -> None:
        self._viva = viva
        viva.hooks.configured.append(self._lift_if_resumed)
        viva.hooks.ready.append(self._lift_if_resumed)

    def impose(self) -> None:
        """In the open transaction."""
        self._viva.settings.put(PAUSED, True)
        self._viva.settings.put(IMPORTED, True)
        text = "This home was imported, so its queue is paused. What is queued may also run in the first home."
        self._viva.notices.post(_NOTICE, "import", text, "Check `vivactl queue list`, then `vivactl queue resume`.")

    def _lift_if_resumed(self) -> None:
        viva = self._viva
        if viva.settings[IMPORTED] and not viva.settings[PAUSED]:
            with viva.store.transaction():
                viva.settings.put(IMPORTED, False)
                viva.notices.clear(_NOTICE)
                viva.reconfigure()
