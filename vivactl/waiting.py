"""How work that was just asked for is told, and waited for."""

import sys
from collections.abc import Sequence
from typing import Annotated

import typer
from msgspec.structs import replace

from vivactl.client import LONG_PATIENCE, NOT_RUNNING, UNREACHED, Client, Refusal
from vivactl.executions import print_execution
from vivactl.text import clean, pasteable, say, table
from vivad.model.language import retold, tr
from vivad.protocol.command import reply_from
from vivad.protocol.execution import ExecutionView
from vivad.protocol.run import Started
from vivad.protocol.wait import WAIT, Ended, NotYet, Tally, Wait

WaitFlag = Annotated[bool, typer.Option("--wait", help="Wait for the result, and exit 0 only for success.")]


class Finished(ExecutionView):
    """What `--wait` gives: the execution, with the fields that the command has without it."""

    execution_id: str
    waiting: None = None


Outcome = Started | Finished


def wait_for(wait: Wait) -> Ended | Tally:
    with Client(patience=LONG_PATIENCE) as client:
        while isinstance(answer := client.ask(WAIT, wait), NotYet):
            wait.since = answer.since
    return answer


def started(answer: Started, wait: bool) -> Outcome:
    """A dispatch's answer, or with `wait` how its work ended."""
    if not wait:
        return answer
    if answer.note:  # It must not come only after the run.
        print(clean(retold(answer.note)), file=sys.stderr)
    try:
        return _finished(answer)
    except Refusal as refusal:
        if refusal.code not in (NOT_RUNNING, UNREACHED):
            raise
        again = pasteable(f"Do not hand it over again: `vivactl wait {answer.task_id}` goes on waiting.")
        message = f"task {answer.task_id} was handed over, but {refusal.message}"
        raise Refusal(refusal.code, message, f"{refusal.hint} {again}") from None


def _finished(answer: Started) -> Finished:
    ended = wait_for(Wait(answer.execution_id or answer.task_id, dispatch=answer.dispatch_id))
    assert isinstance(ended, Ended)
    work, review, success = ended.execution, ended.execution.review, ended.success
    while ended.goes_on_as:
        ended = wait_for(Wait(answer.task_id, dispatch=ended.goes_on_as))
        assert isinstance(ended, Ended)
        review = ended.execution.review
        if ended.execution.member_id == work.member_id:
            work, success = ended.execution, ended.success
    if work.options.review and work.changed is not False:
        success = success and bool(review and review.conclusion == "pass" and ended.success)
    if success and work.options.fix and not work.options.variant and work.request.kind != "worker":
        last = wait_for(Wait(answer.task_id))  # The integration may yet send it back.
        assert isinstance(last, Ended)
        work, success, review = last.execution, last.success, review if last.execution.id == work.id else None
    return reply_from(Finished, work, execution_id=work.id, review=review, success=success)


def one_of_many(answer: Started, wait: bool) -> Outcome:
    """Like `started`, but one that did not run does not hide the others."""
    try:
        return started(answer, wait)
    except Refusal as refusal:
        if refusal.code != "UNAVAILABLE":
            raise
        return replace(answer, waiting=refusal.message, success=False)


def succeeded(result: Outcome | Sequence[Outcome]) -> bool:
    return all(each.success for each in result) if isinstance(result, Sequence) else result.success


def print_started(result: Outcome | Sequence[Outcome]) -> None:
    if isinstance(result, Sequence):
        states = (it.verdict if isinstance(it, Finished) else it.waiting or "running" for it in result)
        rows = ((it.task_id, it.execution_id, retold(state)) for it, state in zip(result, states, strict=True))
        table(rows, (tr("task"), tr("execution"), tr("state")))
        for note in dict.fromkeys(it.note for it in result if isinstance(it, Started) and it.note):
            say(retold(note), "yellow")
    elif isinstance(result, Finished):
        print_execution(result)
    elif result.execution_id:
        say(tr("Task {task} is running as {id}.", task=result.task_id, id=result.execution_id))
        if result.base:
            base, _, commit = result.base.rpartition(" at ")
            say(tr("Base: {base} at {id}", base=base, id=commit))
        say(tr("Follow it: vivactl logs {id} --follow", id=result.execution_id), "dim")
    else:
        say(tr("Task {task} is queued: {why}.", task=result.task_id, why=retold(result.waiting)))
    if isinstance(result, Started) and result.note:
        say(retold(result.note), "yellow")
