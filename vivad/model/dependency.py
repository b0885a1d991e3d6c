"""The rules of `--after`."""

from collections.abc import Callable, Iterable

from vivad.model.language import english
from vivad.model.task_result import TaskResult

UNFINISHED = english("which has not finished")


def obstacle(task_id: str, result: TaskResult, *, busy: bool, unpicked: bool, cause: str | None) -> str | None:
    """Why work that comes after a task cannot start. `cause` is the deciding run's verdict, or why there is none."""
    if busy:
        return UNFINISHED
    if unpicked:
        return english(f"of which you must pick a variant: vivactl variants compare {task_id}")
    if result.succeeded:
        return None
    if result.execution_id:
        return english(f"which did not succeed: {cause}; see vivactl why {result.execution_id}")
    return english(f"which did not run: {cause}") if cause else english("which has not been dispatched")


def cycle(task_id: str, after: list[str], awaited_by: Callable[[str], Iterable[str]]) -> list[str]:
    """The tasks that would wait for each other in a circle, from `task_id` back to itself; or none."""
    reached_from, pending = dict.fromkeys(after, task_id), list(after)
    while pending and task_id not in reached_from:
        waiter = pending.pop()
        for awaited in awaited_by(waiter):
            if awaited not in reached_from:
                reached_from[awaited] = waiter
                pending.append(awaited)
    found = [task_id, reached_from[task_id]] if task_id in reached_from else []
    while found and found[-1] != task_id:
        found.append(reached_from[found[-1]])
    return found[::-1]
