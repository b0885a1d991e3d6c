"""`status` and the report of every machine. `vivactl status` imports this, so it stays clear of slow imports."""

import os
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from vivactl.client import NOT_RUNNING, Record, Refusal, call
from vivactl.machines.remote import Remote
from vivactl.text import name_machine, print_json, say
from vivad.model.errors import VivaError
from vivad.model.home_paths import home_folder
from vivad.model.language import english, retold, tr
from vivad.protocol.machine import FORWARDED, SILENT, machine_names, stored_machine

# For a machine to show that it is there, or longer if it was slow to connect the last time. The connection is
# finished in the background.
STATUS_SECONDS, REPORT_SECONDS = 1, 3
_AGAIN_SECONDS = 0.1  # the same in `status`, for one that was silent a moment ago
_REMEMBERED_SECONDS = 60
_ANSWER_SECONDS = 120  # for one that is there


class Inquiry:
    """One request to one machine, which begins at once."""

    def __init__(self, name: str, command: str, args: Record, seconds: float) -> None:
        self.name, self.answer, self.problem = name, None, tr("nothing has come yet")
        self._began, self._seconds, self._remote = time.monotonic(), seconds, None
        try:
            self._remote = Remote(stored_machine(home_folder(), name), sets_language=False)
        except VivaError as error:
            self.problem = error.message
        self._thread = threading.Thread(target=self._ask, args=(command, args), daemon=True)
        self._thread.start()

    def _ask(self, command: str, args: Record) -> None:
        try:
            self.answer = self._remote.call(command, args, patience=0) if self._remote else None
        except Refusal as refusal:
            self.problem = refusal.message.removeprefix(f"{self.name} does not answer: ")
        except (ValueError, LookupError, TypeError, OSError) as error:
            self.problem = english(f"its answer cannot be read: {error}")

    def result(self, hasty: bool = False) -> Any:
        """None if it does not answer. If `hasty`, one that was silent a moment ago gets less time."""
        if not self._remote:
            return None
        remote, mark = self._remote, os.path.join(self._remote.folder, SILENT)
        hasty = hasty and _is_recent(mark) and not os.path.exists(os.path.join(remote.folder, FORWARDED))
        seconds = _AGAIN_SECONDS if hasty else max(self._seconds, remote.silence + 2 * remote.pace)
        self._thread.join(self._began + seconds - time.monotonic())
        if remote.met:
            self._thread.join(_ANSWER_SECONDS)
        with suppress(OSError):
            open(mark, "w").close() if self._thread.is_alive() else os.unlink(mark)
        return self.answer


def _is_recent(mark: str) -> bool:
    with suppress(OSError):
        return time.time() - os.stat(mark).st_mtime < _REMEMBERED_SECONDS
    return False


def show_all(
    command: str,
    args: Record,
    as_json: bool,
    show: Callable[[Record, str | None], object],
    missing: Callable[[str], object] = lambda sentence: None,
) -> int:
    """This machine first. `show` is given each answer, and the machine's name; with `as_json` it prints nothing.

    `missing` is told of each machine that is left out.
    """
    seconds = STATUS_SECONDS if command == "status" else REPORT_SECONDS
    inquiries = [Inquiry(name, command, args, seconds) for name in machine_names(home_folder())]
    own, code = {}, 0
    try:
        own = call(command, **args)
    except Refusal as refusal:
        if refusal.code != NOT_RUNNING or not inquiries:
            raise
        from vivad.model.home import current_home

        if current_home().database.exists():  # Or else this machine only drives others, and nothing is amiss.
            own, code = {"error": {"code": refusal.code, "message": refusal.message, "hint": refusal.hint}}, 3
            missing(tr("No daemon is running on this machine."))
        if not as_json:
            say(tr("No daemon is running on this machine."), "yellow" if code else "dim")
    else:
        show(own, None)
    for each in inquiries:
        if not _show_one(each, command, as_json, show):
            missing(said := tr("{machine} does not answer: {reason}", machine=each.name, reason=retold(each.problem)))
            if not as_json:
                say(said, "yellow")
                say(f"  → vivactl --machine {each.name} {command}", "dim")
    if as_json:
        found = [
            {"name": it.name, "problem": None if it.answer else it.problem, command: it.answer} for it in inquiries
        ]
        print_json(own | {"machines": found} if found else own)
    return code


def _show_one(inquiry: Inquiry, command: str, as_json: bool, show: Callable[[Record, str | None], object]) -> bool:
    name = inquiry.name
    if not as_json:
        print(flush=True)
    if (answer := inquiry.result(hasty=command == "status")) is not None:
        if not as_json:
            say(tr("On {machine}:", machine=name), "cyan")
        name_machine(name)
        try:
            show(answer, name)
            return True
        except (Refusal, AttributeError, TypeError, ValueError) as error:  # as from another version
            inquiry.problem = str(error)
        finally:
            name_machine(None)
    return False
