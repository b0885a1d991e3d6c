"""Records as callers see them."""

from typing import Any

import msgspec

from vivad.model.check import Check
from vivad.model.execution import Dispatch, Execution
from vivad.runs.queue import Queue
from vivad.store.checks import shown_check
from vivad.store.store import Store

_INTERNAL = ("spec", "handle", "stop", "reader", "clock_skew", "waiting_since")


def execution_view(store: Store, execution: Execution) -> dict[str, Any]:
    title, status = store.execute("SELECT title, status FROM tasks WHERE id = ?", execution.task_id).fetchone()
    view = {name: value for name, value in msgspec.structs.asdict(execution).items() if name not in _INTERNAL}
    return view | {
        "member": store.member_name(execution.member_id),
        "title": title,
        "request": execution.request,
        "options": execution.options,
        "continues": execution.continues,
        "pid": execution.pid,
        "pgid": execution.pid,
        "settled": execution.settled,
        "stopped_by": execution.stop.by if execution.stop else None,
        "lingered": execution.lingered,
        "attention": execution.attention + ["check_pending"] * (execution.phase == "checking"),
        "check": shown_check(store[Check], execution),
        "verdict": execution.verdict,
        "success": execution.success,
        "recoverable": execution.settled and not execution.success and status == "open",
    }


def dispatch_view(store: Store, queue: Queue, dispatch: Dispatch) -> dict[str, Any]:
    return {
        "id": dispatch.id,
        "task_id": dispatch.task_id,
        "title": store.task_title(dispatch.task_id),
        "member_id": dispatch.member_id,
        "member": store.member_name(dispatch.member_id),
        "mode": dispatch.mode,
        "priority": dispatch.options.priority,
        "request": dispatch.request,
        "queued_at": dispatch.queued_at,
        "waiting": queue.why(dispatch),
    }
