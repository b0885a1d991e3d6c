"""Work in a copy is landed by the machine that sent it. A merge here would be lost when its branch arrives again."""

import shlex

from msgspec.structs import asdict

from vivad.delivery.changesets import Changeset
from vivad.git.copies import copy_of
from vivad.model.errors import VivaError
from vivad.model.language import english
from vivad.protocol.github import DELIVER, Delivery
from vivad.protocol.land import LAND, Landing

_CHOICE_OF_TASKS = {"id", "more", "ids", "among", "approved", "shown", "dry_run"}
_FLAGS = {"branch": "as"}


def refuse_copy(group: list[Changeset], asked: Landing | Delivery) -> None:
    """It gives the command that does the same there. That names the tasks, since a bare `land` would take others."""
    if not (found := copy_of(group[0].repository)):
        return
    words = ["vivactl", "--machine", found.machine, LAND.name if isinstance(asked, Landing) else DELIVER.name]
    words += dict.fromkeys(each.task.id for each in group)
    options = asdict(asked) | ({"variant": group[0].worktree.variant} if isinstance(asked, Delivery) else {})
    for name, value in options.items():
        if value and name not in _CHOICE_OF_TASKS:
            words += [f"--{_FLAGS.get(name, name).replace('_', '-')}", *([] if value is True else [value])]
    origin, command, triage = found.origin, shlex.join(words), shlex.join([*words[:3], "triage"])
    message = english(f"this machine has only a copy of {origin}, so run `{command}` on the machine that sent it")
    raise VivaError("CONFLICT", message, english(f"There, `{triage}` also lands what you approve."))
