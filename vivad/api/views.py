"""Records as callers see them."""

from typing import Any

import msgspec

from vivad.model.execution import Dispatch, Execution
from vivad.runs.queue import Queue
from vivad.viva import Viva

_INTERNAL = ("pid_start", "boot_id", "passed", "writes", "reader", "clock_skew", "waiting_since")


def member_name(viva: Viva, member_id: str) -> str:
    name: str = viva.store.value("SELECT name FROM members WHERE id = ?", member_id)
    return name


def task_title(viva: Viva, task_id: str) -> str:
    title: str = viva.store.value("SELECT title FROM tasks WHERE id = ?", task_id)
    return title


def execution_view(viva: Viva, execution: Execution) -> dict[str, Any]:
    title, status = viva.store.execute("SELECT title, status FROM tasks WHERE id = ?", execution.task_id).fetchone()
    view = {name: value for name, value in msgspec.structs.asdict(execution).items() if name not in _INTERNAL}
    return view | {
        "member": member_name(viva, execution.member_id),
        "title": title,
        "verdict": execution.verdict,
        "success": execution.success,
        "recoverable": execution.settled and not execution.success and status == "open",
    }


def dispatch_view(viva: Viva, dispatch: Dispatch) -> dict[str, Any]:
    return {
        "id": dispatch.id,
        "task_id": dispatch.task_id,
        "title": task_title(viva, dispatch.task_id),
        "member_id": dispatch.member_id,
        "member": member_name(viva, dispatch.member_id),
        "mode": dispatch.mode,
        "priority": dispatch.options.priority,
        "request": dispatch.request,
        "queued_at": dispatch.queued_at,
        "waiting": viva[Queue].why(dispatch),
    }
