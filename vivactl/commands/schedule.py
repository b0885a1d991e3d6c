"""Have work done by the clock."""

from datetime import datetime
from typing import Annotated, Any

import msgspec
import typer

from vivactl.client import NOT_RUNNING, Record, Refusal, call
from vivactl.declare import AsJson, Limit, Project, Wait, Workspace, completer, shown, text_of, usage, with_options
from vivactl.executions import print_execution
from vivactl.text import details, print_json, say, table, when
from vivactl.waiting import Finished, started
from vivad.model.schedule import NOT_SCHEDULED, NewSchedule, Preview
from vivad.protocol.run import Started

app = typer.Typer()
names = completer("schedule.list", "name")
Name = Annotated[str, typer.Argument(metavar="NAME", autocompletion=names)]
Condition = Annotated[
    str | None, typer.Option("--if", metavar="CMD", help="Start only if this confined shell command exits with 0.")
]
_BY_HAND = ("name", "text", "condition", *NOT_SCHEDULED)


def _clock(moment: str) -> str:
    """In the schedule's own zone, so that the times agree with the rule beside them."""
    return f"{datetime.fromisoformat(moment):%a %Y-%m-%d %H:%M:%S %z}"


def _outcome(firing: Record) -> str:
    return str(firing["outcome"].replace("_", " ") + (f" ×{firing['count']}" if firing["count"] > 1 else ""))


def _story(firing: Record) -> str:
    until = firing["last_due_at"] and f"up to {when(firing['last_due_at'])}"
    return "; ".join(filter(None, (firing["result"], until, firing["reason"])))


def _print(schedule: Record) -> None:
    last = schedule["last"]
    options = {"if" if name == "condition" else name: value for name, value in schedule["options"].items()}
    say(f"{schedule['name']} ({schedule['id']}): {schedule['rule']}", "bold")
    details(
        {
            "Status": ": ".join(filter(None, (schedule["status"], schedule["paused_for"]))),
            "Next": "\n".join(map(_clock, schedule["next"])),
            "Member": schedule["member"],
            "Repository": schedule["repositories"],
            "Task": schedule["text"],
            **{f"--{name.replace('_', '-')}": value for name, value in options.items()},
            "Last": last and f"{when(last['due_at'])}, {_outcome(last)}  {_story(last)}",
        }
    )
    if schedule.get("note"):
        say(schedule["note"], "yellow")


def _print_list(schedules: list[Record]) -> None:
    rows = (
        (
            each["id"],
            each["name"],
            each["member"],
            when(each["next_at"]) or each["status"],
            each["last"] and (each["last"]["result"] or _outcome(each["last"])),
            each["rule"],
        )
        for each in schedules
    )
    table(rows, ("id", "name", "member", "next", "last", "rule"), "No schedules. See `vivactl schedule add --help`.")


def _print_history(firings: list[Record]) -> None:
    rows = ((when(each["due_at"]), each["schedule"], _outcome(each), each["task_id"], _story(each)) for each in firings)
    table(rows, ("due", "schedule", "firing", "task", "result"), "No firings yet.")


def _print_fired(fired: Record) -> None:
    if "status" in fired:
        print_execution(msgspec.convert(fired, Finished))
    else:
        say(f"Task {fired['task_id']}: {fired['result']}." if fired["task_id"] else f"Skipped: {fired['reason']}")


def _preview(options: Record) -> Any:
    """A daemon is asked first, since `add` will use its time zone, which need not be this shell's."""
    try:
        return call("schedule.preview", **options)
    except Refusal as refusal:
        if refusal.code != NOT_RUNNING:
            raise
    from vivad.schedule.rules import preview_rule

    try:
        return preview_rule(msgspec.convert(options, Preview))
    except msgspec.ValidationError as error:
        raise Refusal("INVALID", str(error), "See `vivactl schedule preview --help`.") from None


@app.command()
@shown(_print)
@with_options(NewSchedule, without=_BY_HAND)
def add(
    options: Record,
    name: Annotated[str, typer.Argument(help="What to call it.")],
    text: Annotated[str, typer.Argument(help="The task, or - for standard input.")],
    condition: Condition = None,
) -> Any:
    """Add a schedule, with --cron, --every or --at. Each firing makes a task."""
    if "to" not in options:
        raise usage("name the member with --to")
    return call("schedule.add", name=name, text=text_of(text), condition=condition, **options)


@app.command()
@shown(_print)
@with_options(NewSchedule, without=_BY_HAND)
def edit(
    options: Record,
    id: Name,
    text: Annotated[str | None, typer.Option(help="The task, or - for standard input.")] = None,
    name: Annotated[str | None, typer.Option(help="A new name.")] = None,
    condition: Condition = None,
    unset: Annotated[list[str] | None, typer.Option(metavar="OPTION", help="Drop an option, such as check.")] = None,
) -> Any:
    """Change a schedule. What is not given stays."""
    given = {"text": text and text_of(text), "name": name, "condition": condition}
    changes = options | {key: value for key, value in given.items() if value is not None}
    return call("schedule.edit", id=id, changes=changes, unset=unset)


@app.command()
@with_options(Preview, without=("start",))
def preview(
    options: Record,
    start: Annotated[str | None, typer.Option("--from", metavar="TIME", help="List the times after this.")] = None,
    as_json: AsJson = False,
) -> None:
    """Show a rule in words, with its next times, and save nothing."""
    answer = _preview(options | {"start": start})
    if as_json:
        print_json(answer["next"])
    else:
        say("\n".join([answer["rule"], *(f"  {_clock(moment)}" for moment in answer["next"])]))


@app.command("list")
@shown(_print_list)
def list_(project: Project = None, workspace: Workspace = None, limit: Limit = None) -> Any:
    """List schedules."""
    return call("schedule.list", project=project, workspace=workspace, limit=limit)


@app.command()
@shown(_print)
def show(id: Name) -> Any:
    """Show a schedule."""
    return call("schedule.show", id=id)


@app.command()
@shown(_print_history)
def history(
    id: Annotated[str | None, typer.Argument(metavar="NAME", autocompletion=names)] = None, limit: Limit = None
) -> Any:
    """List firings, newest first: ran, caught up or skipped, and why."""
    return call("schedule.history", id=id, limit=limit)


@app.command()
@shown(_print)
def pause(id: Name) -> Any:
    """Fire no more until resumed."""
    return call("schedule.pause", id=id)


@app.command()
@shown(_print)
def resume(id: Name) -> Any:
    """Fire again from now on."""
    return call("schedule.resume", id=id)


@app.command()
@shown(_print_fired, lambda fired: fired.get("success", True))
def run(id: Name, wait: Wait = False) -> Any:
    """Fire once now. Its --if and its limits apply."""
    fired = call("schedule.run", id=id)
    if fired["cause"] == "error" or (fired["result"] or "").startswith("did not start"):
        return fired | {"success": False}
    if not (wait and fired["task_id"]):
        return fired
    return msgspec.to_builtins(started(Started(fired["task_id"], fired["execution_id"], None), wait))


@app.command()
@shown(lambda schedule: say(f"Removed {schedule['name']}. Its tasks and firings are kept."))
def remove(id: Name) -> Any:
    """Remove a schedule."""
    return call("schedule.remove", id=id)
