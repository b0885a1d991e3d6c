"""Grants."""

from typing import Annotated, Any

import msgspec

from vivad.agents.catalog.files import Catalogs
from vivad.agents.prices import unpriced_note
from vivad.api.call import Call
from vivad.api.command import Id, command
from vivad.model.grant import Grant, forbidden
from vivad.model.options import Action, Arguments, Count, Dollars, Limit, about
from vivad.model.record import stamp
from vivad.model.team import Member, Mode, Note
from vivad.policy.grants import Grants
from vivad.store.store import Store
from vivad.system.component import component


class Terms(Arguments):
    to: str
    task: str
    actions: Annotated[list[Action], msgspec.Meta(min_length=1)]
    mode: Annotated[Mode, about("The highest mode that the grantee may dispatch.")]
    max_runs: Count | None = None
    max_cost: Dollars | None = None
    expires: Annotated[str | None, about("How long it lasts, such as 8h.")] = None
    reason: Note = ""
    grant: Annotated[str | None, about("Which grant to delegate from.")] = None


class GrantFilter(Arguments):
    task: str | None = None
    limit: Limit = 50


class Revocation(Id):
    reason: Note = ""


@component
class GrantHandlers:
    store: Store
    catalogs: Catalogs
    grants: Grants

    @command("grant.issue", needs="delegate", changes=True)
    def issue(self, call: Call, args: Terms) -> dict[str, Any]:
        """Let a member direct others on a task. From inside a run it hands on a part of the run's own grant."""
        if args.grant and not call.caller:
            raise forbidden("the owner cannot spend a grant", "Leave --grant out.")
        grant = self.grants.issue(
            call.request,
            self.store[Member].find(args.to).id,
            call.task(args.task),
            args.expires,
            actions=list(dict.fromkeys(args.actions)),
            mode_max=args.mode,
            max_runs=args.max_runs,
            max_cost=args.max_cost,
            reason=args.reason,
        )
        return self._view(grant) | {"note": unpriced_note(self.catalogs.current()) if args.max_cost else None}

    @command("grant.list", needs="anyone")
    def list_(self, call: Call, args: GrantFilter) -> list[dict[str, Any]]:
        """Grants, newest first, with what has been spent of each."""
        filters = {"task_id = ?": args.task and call.task(args.task).id} | call.within_reach("task_id")
        return [self._view(grant) for grant in self.store[Grant].newest(args.limit, filters)]

    @command("grant.show", needs="anyone")
    def show(self, call: Call, args: Id) -> dict[str, Any]:
        """One grant, with what has been spent of it."""
        grant = self.store[Grant].find(args.id)
        call.task(grant.task_id)
        return self._view(grant)

    @command("grant.revoke", needs="delegate", changes=True)
    def revoke(self, call: Call, args: Revocation) -> dict[str, Any]:
        """Revoke a grant and all that was delegated from it, and cancel what they still have queued."""
        ledger, grants = self.grants, self.store[Grant]
        grant = grants.find(args.id)
        if call.grant and call.grant.id not in (each.id for each in ledger.line(grant.delegated_from)):
            raise forbidden(f"grant {grant.id} was not delegated from grant {call.grant.id}")
        ledger.revoke(grant, args.reason)
        return self._view(grants.get(grant.id))

    def _view(self, grant: Grant) -> dict[str, Any]:
        return msgspec.structs.asdict(grant) | {
            "member": self.store.member_name(grant.grantee),
            "state": "revoked" if grant.revoked_at else "expired" if grant.lapsed(stamp()) else "live",
            "runs_used": self.grants.runs_used(grant),
            "cost_used": round(self.grants.cost_used(grant), 8),
        }
