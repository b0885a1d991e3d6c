"""Let members direct each other, within limits."""

import typer

from vivactl.derive import prints
from vivactl.text import details, table, when
from vivad.model.wording import dollars
from vivad.protocol.grant import ISSUE, LIST, REVOKE, SHOW, GrantView, Issued

app = typer.Typer()


def _facts(grant: GrantView) -> dict[str, object]:
    return {
        "Id": grant.id,
        "State": grant.state,
        "Member": grant.member,
        "Task": grant.task_id,
        "Actions": grant.actions,
        "Mode": grant.mode_max,
        "Runs": f"{grant.runs_used} of {grant.max_runs}",
        "Cost": f"{dollars(grant.cost_used)}" + (f" of ${grant.max_cost:g}" if grant.max_cost else ""),
        "Expires": when(grant.expires_at),
        "From": grant.delegated_from or "owner",
    }


@prints(REVOKE, app)
@prints(SHOW, app)
def _print(grant: GrantView) -> None:
    details(_facts(grant) | {"Reason": grant.reason, "Note": grant.note if isinstance(grant, Issued) else None})


@prints(LIST, app)
def _print_list(grants: list[GrantView]) -> None:
    table((list(_facts(grant).values()) for grant in grants), list(_facts(grants[0])) if grants else (), "No grants.")


prints(ISSUE, app)(_print)
