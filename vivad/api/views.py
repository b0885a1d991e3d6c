"""Records as callers see them."""

from vivad.api.queries import title_and_status
from vivad.model.check import Check
from vivad.model.execution import Dispatch, Execution
from vivad.protocol.command import reply_from
from vivad.protocol.execution import ExecutionView
from vivad.protocol.queue import QueuedView
from vivad.runner.refusals import refused_hosts
from vivad.runs.queue import Queue
from vivad.store.checks import shown_check
from vivad.store.store import Store


def execution_view(store: Store, execution: Execution) -> ExecutionView:
    title, status = title_and_status(store, execution.task_id)
    return reply_from(
        ExecutionView,
        execution,
        member=store.member_name(execution.member_id),
        title=title,
        order=execution.spec.order,
        round=execution.spec.round,
        refused_hosts=refused_hosts(store, execution),
        pgid=execution.pid,
        stopped_by=execution.stop.by if execution.stop else None,
        attention=execution.attention + ["check_pending"] * (execution.phase == "checking"),
        check=shown_check(store[Check], execution),
        recoverable=execution.settled and not execution.success and status == "open",
    )


def dispatch_view(store: Store, queue: Queue, dispatch: Dispatch) -> QueuedView:
    names = {"title": store.task_title(dispatch.task_id), "member": store.member_name(dispatch.member_id)}
    return reply_from(QueuedView, dispatch, **names, priority=dispatch.options.priority, waiting=queue.why(dispatch))
