"""Have work done by the clock."""

from datetime import datetime
from typing import Annotated, Any

import msgspec
import typer

from vivactl.client import NOT_RUNNING, Refusal, ask
from vivactl.derive import AsJson, completer, prints, shown, takes, text_of
from vivactl.executions import print_execution
from vivactl.text import details, print_json, say, table, when
from vivactl.waiting import Finished, Outcome, WaitFlag, started
from vivad.protocol import schedule
from vivad.protocol.command import reply_from
from vivad.protocol.run import Started
from vivad.protocol.schedule import NOT_SCHEDULED, Added, Edit, FiringView, NewSchedule, ScheduleView, Times

app = typer.Typer()


class _NotStarted(FiringView):
    success: bool = False


def _clock(moment: str) -> str:
    """In the schedule's own zone, so that the times agree with the rule beside them."""
    return f"{datetime.fromisoformat(moment):%a %Y-%m-%d %H:%M:%S %z}"


def _outcome(firing: FiringView) -> str:
    return firing.outcome.replace("_", " ") + (f" ×{firing.count}" if firing.count > 1 else "")


def _story(firing: FiringView) -> str:
    until = firing.last_due_at and f"up to {when(firing.last_due_at)}"
    return "; ".join(filter(None, (firing.result, until, firing.reason)))


def last_words(it: ScheduleView) -> str | None:
    return (it.last.result or _outcome(it.last)) if it.last else None


def print_schedule(it: ScheduleView, **more: object) -> None:
    options = {"if" if name == "condition" else name: value for name, value in it.options.items()}
    say(f"{it.name} ({it.id}): {it.rule}", "bold")
    details(
        {
            "Status": ": ".join(filter(None, (it.status, it.paused_for))),
            "Next": "\n".join(map(_clock, it.next)),
            **more,
            "Member": it.member,
            "Repository": it.repositories,
            "Task": it.text,
            **{f"--{name.replace('_', '-')}": value for name, value in options.items()},
            "Last": it.last and f"{when(it.last.due_at)}, {_outcome(it.last)}  {_story(it.last)}",
        }
    )
    if isinstance(it, Added) and it.note:
        say(it.note, "yellow")


for _command in (schedule.SHOW, schedule.PAUSE, schedule.RESUME):
    prints(_command, app)(print_schedule)


@prints(schedule.LIST, app)
def _schedules(schedules: list[ScheduleView]) -> None:
    rows = [(it.id, it.name, it.member, when(it.next_at) or it.status, last_words(it), it.rule) for it in schedules]
    table(rows, ("id", "name", "member", "next", "last", "rule"), "No schedules. See `vivactl schedule add --help`.")


@prints(schedule.HISTORY, app)
def print_history(firings: list[FiringView]) -> None:
    rows = ((when(it.due_at), it.schedule, _outcome(it), it.task_id, _story(it)) for it in firings)
    table(rows, ("due", "schedule", "firing", "task", "result"), "No firings yet.")


@prints(schedule.REMOVE, app)
def print_removed(it: schedule.ScheduleStatus) -> None:
    say(f"Removed {it.name}. Its tasks and firings are kept.")


@app.command()
@shown(print_schedule, help=schedule.ADD.help)
@takes(NewSchedule, without=("name", "text", *NOT_SCHEDULED))
def add(
    given: dict[str, Any],
    name: Annotated[str, typer.Argument(help="What to call it.")],
    text: Annotated[str, typer.Argument(help="The task, or - for standard input.")],
) -> ScheduleView:
    return ask(schedule.ADD, NewSchedule(name=name, text=text_of(text), **given))


@app.command()
@shown(print_schedule, help=schedule.EDIT.help)
@takes(NewSchedule, without=NOT_SCHEDULED, optional=("name", "text", "to"))
def edit(
    changes: dict[str, Any],
    id: Annotated[str, typer.Argument(metavar="NAME", autocompletion=completer("schedule.list:name"))],
    unset: Annotated[list[str] | None, typer.Option(metavar="OPTION", help="Drop an option, such as check.")] = None,
) -> ScheduleView:
    return ask(schedule.EDIT, Edit(id, changes, unset or []))


@app.command(help=schedule.PREVIEW.help)
@takes(schedule.Preview)
def preview(args: schedule.Preview, as_json: AsJson = False) -> None:
    try:  # A daemon is asked first, since `add` will use its time zone, which need not be this shell's.
        times = ask(schedule.PREVIEW, args)
    except Refusal as refusal:
        if refusal.code != NOT_RUNNING:
            raise
        times = _preview_here(args)
    print_json(times.next) if as_json else say("\n  ".join([times.rule, *map(_clock, times.next)]))


def _preview_here(args: schedule.Preview) -> Times:
    from vivad.model.schedule_rules import preview_rule

    try:
        msgspec.convert(given := msgspec.structs.asdict(args), schedule.Preview)
    except msgspec.ValidationError as error:
        raise Refusal("INVALID", str(error), "See `vivactl schedule preview --help`.") from None
    return Times(*preview_rule(**given))


def print_fired(it: FiringView | Outcome) -> None:
    if isinstance(it, Finished):
        print_execution(it)
    elif isinstance(it, FiringView):
        say(f"Task {it.task_id}: {it.result}." if it.task_id else f"Skipped: {it.reason}")


@app.command()
@shown(print_fired, lambda it: getattr(it, "success", True), help=schedule.RUN.help)
@takes(schedule.OneSchedule)
def run(args: schedule.OneSchedule, wait: WaitFlag = False) -> FiringView | Outcome:
    return followed(ask(schedule.RUN, args), wait)


def followed(fired: FiringView, wait: bool) -> FiringView | Outcome:
    if fired.cause == "error" or (fired.result or "").startswith("did not start"):
        return reply_from(_NotStarted, fired)
    return started(Started(fired.task_id, fired.execution_id, None), wait) if wait and fired.task_id else fired
