"""What a run lacks on another machine that it would have here. The agent and the owner are both told."""

import os
from contextlib import suppress
from pathlib import Path

import msgspec

from vivad.git.config import read_config
from vivad.git.hooks import has_commit_hooks, hooks_dir
from vivad.git.layout import common_dir
from vivad.model.execution import Execution
from vivad.model.home import Home
from vivad.model.language import english
from vivad.pool.files import load
from vivad.pool.messages import Report
from vivad.runs.plan import Plan

_UNSENT = "unsent.json"  # in its folder
_SUBTASKS = "The branches and worktrees of subtasks are not on this machine. Read their work with `vivactl diff TASK`."


async def brief_on_machine(home: Home, plan: Plan) -> None:
    execution = plan.execution
    if not execution.machine:
        return
    own = {each.worktree for each in execution.checkouts}
    others = [str(path) for path in plan.readable if not (path.is_relative_to(home.attachments) or str(path) in own)]
    if others:
        plan.changes.append("The worktrees of other tasks that this brief names are not on this machine.")
    if "dispatch" in execution.authority.actions:
        plan.changes.append(_SUBTASKS)
    scratch = [] if execution.checkouts else folder_with_files(execution)
    if scratch:
        plan.changes.append("The files that earlier runs left on the owner's machine are not on this one.")
    if unsent := [*others, *scratch, *await _hooks(execution)]:
        (plan.folder / _UNSENT).write_bytes(msgspec.json.encode(unsent))


def differences(execution: Execution, report: Report) -> list[str]:
    """As sentences for the owner."""
    machine, said = execution.machine, []
    if lacking := ", ".join(dict.fromkeys([*(load(execution.folder / _UNSENT, list[str]) or ()), *report.lacking])):
        said.append(english(f"On {machine} it ran without {lacking:.1000}."))
    for folder in report.left_in:
        said.append(english(f"Its files stay on {machine}, in {folder}."))
    return said


def folder_with_files(execution: Execution) -> list[str]:
    """Its place, unless that is empty."""
    with suppress(OSError):
        if os.listdir(path := execution.work_location.path):
            return [path]
    return []


async def _hooks(execution: Execution) -> list[str]:
    found = []
    for repository in (Path(each.repository) for each in execution.checkouts if execution.writes):
        config = await read_config(repository)
        folder = hooks_dir(config, common_dir(repository), repository)
        found += [str(folder)] * has_commit_hooks(folder) + config.hook_commands("pre-commit")
    return found
