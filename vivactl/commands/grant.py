"""Let members direct each other, within limits."""

from typing import Annotated, Any, Literal

import typer

from vivactl.client import Record, call
from vivactl.declare import Limit, TaskOption, completer, members, shown, split, tasks
from vivactl.text import details, table, when
from vivad.model.wording import dollars

app = typer.Typer()
GrantId = Annotated[str, typer.Argument(metavar="ID", autocompletion=completer("grant.list", "id"))]
Reason = Annotated[str | None, typer.Option(help="Why, for the journal.")]


def _facts(grant: Record) -> dict[str, object]:
    return {
        "Id": grant["id"],
        "State": grant["state"],
        "Member": grant["member"],
        "Task": grant["task_id"],
        "Actions": grant["actions"],
        "Mode": grant["mode_max"],
        "Runs": f"{grant['runs_used']} of {grant['max_runs']}",
        "Cost": f"{dollars(grant['cost_used'])}" + (f" of ${grant['max_cost']:g}" if grant["max_cost"] else ""),
        "Expires": when(grant["expires_at"]),
        "From": grant["delegated_from"] or "owner",
    }


def _print(grant: Record) -> None:
    details(_facts(grant) | {"Reason": grant["reason"], "Note": grant.get("note")})


def _print_list(grants: list[Record]) -> None:
    table((list(_facts(grant).values()) for grant in grants), list(_facts(grants[0])) if grants else (), "No grants.")


@app.command()
@shown(_print)
def issue(
    to: Annotated[str, typer.Option(help="The member.", autocompletion=members)],
    task: Annotated[str, typer.Option(help="The task that it covers.", autocompletion=tasks)],
    actions: Annotated[str, typer.Option(metavar="A,B", help="Of dispatch, stop, delegate, create_task.")],
    mode: Annotated[Literal["read_only", "write"], typer.Option(help="The highest mode that it may dispatch.")],
    max_runs: Annotated[int | None, typer.Option(help="The most runs, over all that is delegated.")] = None,
    max_cost: Annotated[float | None, typer.Option(help="The most USD, over all that is delegated.")] = None,
    expires: Annotated[str | None, typer.Option(help="How long it lasts, such as 8h.")] = None,
    reason: Reason = None,
    grant: Annotated[str | None, typer.Option(help="Inside a run: which grant to delegate from.")] = None,
) -> Any:
    """Issue a grant."""
    limits = {"max_runs": max_runs, "max_cost": max_cost, "expires": expires}
    return call(
        "grant.issue", to=to, task=task, actions=split(actions), mode=mode, reason=reason, grant=grant, **limits
    )


@app.command("list")
@shown(_print_list)
def list_(task: TaskOption = None, limit: Limit = None) -> Any:
    """List grants, newest first."""
    return call("grant.list", task=task, limit=limit)


@app.command()
@shown(_print)
def show(id: GrantId) -> Any:
    """Show a grant and what has been spent of it."""
    return call("grant.show", id=id)


@app.command()
@shown(_print)
def revoke(id: GrantId, reason: Reason = None) -> Any:
    """Revoke a grant and all delegated from it.

    What they still have queued is cancelled. Runs that have started go on, without the authority.
    """
    return call("grant.revoke", id=id, reason=reason)
