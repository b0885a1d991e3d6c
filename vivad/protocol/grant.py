"""Grants."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from vivad.model.options import Action, Arguments, Count, Dollars, Limit, about
from vivad.model.team import Actor, Mode, Note
from vivad.protocol.command import TASKS, Command, OfTask, cli

_Reason = Annotated[Note, about("Why, for the journal.")]


class Terms(Arguments):
    to: Annotated[str, about("The member.")]
    task: Annotated[str, about("The task that it covers."), cli(complete=TASKS)]
    actions: Annotated[
        list[Action], Meta(min_length=1), about("Of dispatch, stop, delegate, create_task."), cli(commas=True)
    ]
    mode: Annotated[Mode, about("The highest mode that the grantee may dispatch.")]
    max_runs: Annotated[Count | None, about("The most runs, over all that is delegated.")] = None
    max_cost: Annotated[Dollars | None, about("The most USD, over all that is delegated.")] = None
    expires: Annotated[str | None, about("How long it lasts, such as 8h.")] = None
    reason: _Reason = ""
    grant: Annotated[str | None, about("Inside a run: which grant to delegate from.")] = None


class GrantFilter(Arguments):
    task: OfTask = None
    limit: Limit = 50


class OneGrant(Arguments):
    id: Annotated[str, cli(positional=True, metavar="ID", complete="grant.list:id")]


class Revocation(OneGrant):
    reason: _Reason = ""


class GrantView(Struct):
    id: str
    source: Actor
    grantee: str
    member: str
    task_id: str
    actions: list[Action]
    mode_max: Mode
    delegated_from: str | None
    reason: str
    max_runs: int | None
    max_cost: float | None
    expires_at: str | None
    created_at: str
    revoked_at: str | None
    state: Literal["live", "expired", "revoked"]
    runs_used: int
    cost_used: float


class Issued(GrantView):
    note: str | None


ISSUE = Command(
    "grant.issue",
    Terms,
    Issued,
    "Let a member direct others on a task. From inside a run it hands on a part of the run's own grant.",
    needs="delegate",
    changes=True,
    details="""
    A delegated grant is a subset of its parent in actions, mode, task and each limit, and inherits a limit that is left
    out. A run that was asked for on a delegated grant can spend only that one, and what was delegated from it.

    A run counts when it is queued, against the grant that it spends and all above it, even if it is then cancelled. So
    does each automatic continuation, also after the coordinator has ended. A run that you start counts as none, but its
    cost counts against the grant that it holds. Handed-out work has its asker's priority, and starts first among
    equals.

    Under a limit of cost, a run that tells its cost only at its end reserves its own --max-cost, or else all that is
    left, and other such runs wait until the rest suffices. What coordinators spend themselves comes on top. Expiry, and
    running out of money, cancel what is queued as a revocation does.
    """,
)
LIST = Command("grant.list", GrantFilter, list[GrantView], "List grants, newest first.", needs="anyone")
SHOW = Command("grant.show", OneGrant, GrantView, "Show a grant and what has been spent of it.", needs="anyone")
REVOKE = Command(
    "grant.revoke",
    Revocation,
    GrantView,
    "Revoke a grant and all delegated from it. What they have queued is cancelled; runs go on, without authority.",
    needs="delegate",
    changes=True,
)
