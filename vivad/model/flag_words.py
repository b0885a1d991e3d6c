"""Flags and holds, for people."""

from vivad.model.candidate import Flag
from vivad.model.task_result import TaskResult

_HOLDS = {
    "flag": "a flag. Look at `vivactl diff {0}`, then `vivactl approve {0}`.",
    "review": "its review. Send it back with `vivactl continue {0}`, or `vivactl approve {0}`.",
    "conflict": "a conflict. Send it back with `vivactl continue {0}`.",
    "integration": "the check, which fails once it is merged. Send it back with `vivactl continue {0}`.",
    "earlier_task": "{1}, whose commits it brings. Mend or approve that first.",
}


def flag_line(flag: Flag) -> str:
    """One line, whatever the file is called."""
    where = f"{flag.file}: " if flag.file else ""
    return " ".join(f"{where}{flag.detail}{f' ({flag.commit[:8]})' if flag.commit else ''}".split())


def hold_lines(task_id: str, result: TaskResult) -> list[str]:
    return [_HOLDS[hold].format(task_id, " and ".join(result.held_earlier)) for hold in result.held_by]
