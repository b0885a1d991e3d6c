"""`status` and the report of every machine. `vivactl status` imports this, so it stays clear of slow imports."""

import threading
import time
from collections.abc import Callable
from typing import Any

from vivactl.client import NOT_RUNNING, Record, Refusal, call
from vivactl.machines.lookout import look_out_for, silent_since
from vivactl.machines.remote import Remote
from vivactl.text import name_machine, print_json, say, when
from vivad.model.errors import VivaError
from vivad.model.home_paths import home_folder
from vivad.model.language import english, retold, tr
from vivad.protocol.machine import machine_names, stored_machine

# For a machine to show that it is there, or longer if it was slow to connect the last time.
STATUS_SECONDS, REPORT_SECONDS = 1, 3
_ANSWER_SECONDS = 120  # for one that is there


class Inquiry:
    """One request to one machine, which begins at once. If `hasty`, one that is known to be silent is not asked."""

    def __init__(self, name: str, command: str, args: Record, seconds: float, hasty: bool = False) -> None:
        self.name, self.answer, self.problem = name, None, english("nothing has come yet")
        self._began, self._seconds, self._remote = 0.0, seconds, None
        self._thread = threading.Thread(target=self._ask, args=(command, args), daemon=True)
        self._hasty = hasty
        try:
            self._remote = Remote(stored_machine(home_folder(), name), sets_language=False)
        except VivaError as error:
            self.problem = error.message
        else:
            self._begin(self._remote)

    def _begin(self, remote: Remote) -> bool:
        if self._hasty and (since := silent_since(remote)):
            self.problem = english(f"nothing has come since {when(since)}")
            return False
        self._began, self.problem = time.monotonic(), english("nothing has come yet")
        self._thread.start()
        return True

    def _ask(self, command: str, args: Record) -> None:
        try:
            self.answer = self._remote.call(command, args, patience=0) if self._remote else None
        except Refusal as refusal:
            self.problem = refusal.message.removeprefix(f"{self.name} does not answer: ")
        except (ValueError, LookupError, TypeError, OSError) as error:
            self.problem = english(f"its answer cannot be read: {error}")

    def result(self) -> Any:
        """None if it does not answer."""
        remote = self._remote
        if not remote or not (self._began or self._begin(remote)):  # It may have come back meanwhile.
            return None
        self._thread.join(self._began + max(self._seconds, remote.silence + 2 * remote.pace) - time.monotonic())
        if remote.met:
            self._thread.join(_ANSWER_SECONDS)
        elif self._thread.is_alive():
            look_out_for(remote)
        return self.answer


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
    inquiries = [Inquiry(name, command, args, seconds, hasty=True) for name in machine_names(home_folder())]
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
    if (answer := inquiry.result()) is not None:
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
