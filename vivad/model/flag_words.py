"""Flags and holds, for people."""

from vivad.model.candidate import Flag
from vivad.model.language import colon, marked, retold, tr
from vivad.model.task_result import TaskResult

_HOLDS = {
    "flag": marked("a flag. Look at `vivactl diff {id}`, then `vivactl approve {id}`."),
    "review": marked("its review. Send it back with `vivactl continue {id}`, or `vivactl approve {id}`."),
    "conflict": marked("a conflict. Send it back with `vivactl continue {id}`."),
    "integration": marked("the check, which fails once it is merged. Send it back with `vivactl continue {id}`."),
    "earlier_task": marked("{tasks}, whose commits it brings. Mend or approve that first."),
}


def flag_line(flag: Flag) -> str:
    """One line, whatever the file is called."""
    said = colon(flag.file, retold(flag.detail)) if flag.file else retold(flag.detail)
    return " ".join((tr("{text} ({aside})", text=said, aside=flag.commit[:8]) if flag.commit else said).split())


def hold_lines(task_id: str, result: TaskResult) -> list[str]:
    return [tr(_HOLDS[hold], id=task_id, tasks=tr(" and ").join(result.held_earlier)) for hold in result.held_by]
