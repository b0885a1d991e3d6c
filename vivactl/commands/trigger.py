"""Have work done on a request, such as a webhook."""

import shlex
from typing import Annotated, Any

import typer

from vivactl.client import ask
from vivactl.commands.schedule import followed, last_words, print_fired, print_history, print_removed, print_schedule
from vivactl.derive import completer, prints, shown, takes, text_of
from vivactl.text import details, say, table
from vivactl.waiting import Outcome, WaitFlag
from vivad.protocol import trigger
from vivad.protocol.schedule import NOT_SCHEDULED, Edit, FiringView
from vivad.protocol.trigger import NewTrigger, TriggerView

app = typer.Typer()
_UNUSED = (*NOT_SCHEDULED, "no_catch_up")


def _print_problem(it: TriggerView) -> None:
    if it.problem:
        say(f"No request can fire {it.name}: {it.problem}. {it.hint}", "yellow")


@prints(trigger.RESUME, app)
@prints(trigger.PAUSE, app)
@prints(trigger.SHOW, app)
def _trigger(it: TriggerView) -> None:
    print_schedule(it, URL=it.url)
    _print_problem(it)


@prints(trigger.SECRET, app)
def _with_secret(it: TriggerView) -> None:
    say(f"{it.name} ({it.id}): {it.rule}", "bold")
    details({"URL": it.url, "Secret": it.secret})
    if it.secret:
        say("The secret is shown only now. Give it to GitHub's webhook, or send it as a bearer token.")
    else:  # The daemon restarted, and repeated an answer from which it had left the secret out.
        say(f"Its secret was not shown. Make another: vivactl trigger secret {shlex.quote(it.name)}", "yellow")


@prints(trigger.PORT, app)
@prints(trigger.LIST, app)
def _triggers(triggers: list[TriggerView]) -> None:
    rows = [
        (it.name, it.member, it.status if it.has_secret else "no secret", last_words(it), it.url, it.rule)
        for it in triggers
    ]
    table(rows, ("name", "member", "status", "last", "url", "rule"), "No triggers. See `vivactl trigger add --help`.")
    for it in triggers:
        _print_problem(it)


prints(trigger.HISTORY, app)(print_history)
prints(trigger.REMOVE, app)(print_removed)


@app.command()
@shown(_with_secret, help=trigger.ADD.help)
@takes(NewTrigger, without=("name", "text", *_UNUSED))
def add(
    given: dict[str, Any],
    name: Annotated[str, typer.Argument(help="What to call it. Its address ends in this.")],
    text: Annotated[str, typer.Argument(help="The task, or - for standard input.")],
) -> TriggerView:
    return ask(trigger.ADD, NewTrigger(name=name, text=text_of(text), **given))


@app.command()
@shown(_trigger, help=trigger.EDIT.help)
@takes(NewTrigger, without=("name", "port", *_UNUSED), optional=("text", "to"))
def edit(
    changes: dict[str, Any],
    id: Annotated[str, typer.Argument(metavar="NAME", autocompletion=completer("trigger.list:name"))],
    unset: Annotated[list[str] | None, typer.Option(metavar="OPTION", help="Drop an option, such as where.")] = None,
) -> TriggerView:
    return ask(trigger.EDIT, Edit(id, changes, unset or []))


@app.command()
@shown(print_fired, lambda it: getattr(it, "success", True), help=trigger.RUN.help)
@takes(trigger.Trial)
def run(args: trigger.Trial, wait: WaitFlag = False) -> FiringView | Outcome:
    return followed(ask(trigger.RUN, args), wait)
