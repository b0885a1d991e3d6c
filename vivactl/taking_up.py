"""Dispatching a task that was just made from something on GitHub."""

import msgspec

from vivactl.client import Refusal, ask
from vivactl.text import print_json, say
from vivactl.waiting import print_started
from vivad.model.team import Mode
from vivad.protocol.run import DISPATCH, TaskDispatch
from vivad.protocol.task import TaskView


def hand_over(task: TaskView, to: str | None, as_json: bool, mode: Mode | None = None) -> None:
    try:
        started = ask(DISPATCH, TaskDispatch(task=task.id, to=to, mode=mode)) if to else None
    except Refusal as refusal:
        hint = f"{refusal.hint} Then `vivactl dispatch --task {task.id}`."
        raise Refusal(refusal.code, f"task {task.id} is kept, but {refusal.message}", hint) from None
    if as_json:
        print_json(msgspec.to_builtins(task) | msgspec.to_builtins(started or {}))
        return
    say(f"Task {task.id}: {task.title}")
    print_started(started) if started else say(f"Start it with `vivactl dispatch --task {task.id} --to MEMBER`.")
