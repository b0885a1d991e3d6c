"""Grants."""

from vivad.agents.tariffs import Tariffs
from vivad.api.call import Call
from vivad.api.command import handles
from vivad.model.grant import Grant, forbidden
from vivad.model.record import stamp
from vivad.model.team import Member
from vivad.policy.grants import Grants
from vivad.policy.queries import newest_grants, runs_used
from vivad.protocol import grant as protocol
from vivad.protocol.command import reply_from
from vivad.protocol.grant import GrantView
from vivad.store.store import Store
from vivad.system.component import component


@component
class GrantHandlers:
    store: Store
    tariffs: Tariffs
    grants: Grants

    @handles(protocol.ISSUE)
    def issue(self, call: Call, args: protocol.Terms) -> protocol.Issued:
        if args.grant and not call.run:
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
        note = self.tariffs.unpriced_note() if args.max_cost else None
        return reply_from(protocol.Issued, self._view(grant), note=note)

    @handles(protocol.LIST)
    def list_(self, call: Call, args: protocol.GrantFilter) -> list[GrantView]:
        task, root = args.task and call.task(args.task).id, call.run.task_id if call.run else None
        return [self._view(grant) for grant in newest_grants(self.store, task, root, args.limit)]

    @handles(protocol.SHOW)
    def show(self, call: Call, args: protocol.OneGrant) -> GrantView:
        grant = self.store[Grant].find(args.id)
        call.task(grant.task_id)
        return self._view(grant)

    @handles(protocol.REVOKE)
    def revoke(self, call: Call, args: protocol.Revocation) -> GrantView:
        grant = self.store[Grant].find(args.id)
        if call.grant and call.grant.id not in (each.id for each in self.grants.line(grant.delegated_from)):
            raise forbidden(f"grant {grant.id} was not delegated from grant {call.grant.id}")
        self.grants.revoke(grant, args.reason)
        return self._view(self.store[Grant].get(grant.id))

    def _view(self, grant: Grant) -> GrantView:
        return reply_from(
            GrantView,
            grant,
            member=self.store.member_name(grant.grantee),
            state="revoked" if grant.revoked_at else "expired" if grant.lapsed(stamp()) else "live",
            runs_used=runs_used(self.store, grant.id),
            cost_used=round(self.grants.cost_used(grant), 8),
        )
