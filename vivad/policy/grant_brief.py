"""What a brief says of the grant that a run holds."""

from vivad.model.grant import Grant
from vivad.model.record import local_time
from vivad.policy import queries
from vivad.policy.grants import Grants
from vivad.runs.plan import Plan
from vivad.store.store import Store
from vivad.system.component import component

_SHARES = "- Give each run its share with `--max-cost USD`. One without may hold all the money until it ends."
_READS = "- Your own task has no worktree, so every run on it is read-only. Writing needs a subtask."
_ADDS = '`vivactl task add "TEXT"` makes a subtask, for the owner to dispatch.'
_HOW = {
    "create_task": '`vivactl run "TEXT" --to MEMBER` makes a subtask, with its own worktree, and dispatches it.',
    "dispatch": "`vivactl dispatch --task ID --to MEMBER [--mode read_only] [--prompt TEXT]` starts a member on it. "
    "`vivactl wait ID` or `vivactl wait --all` waits, and `show ID` and `logs ID` tell the result.",
    "stop": "`vivactl stop ID` stops a run.",
    "delegate": "`--allow ACTIONS` on a dispatch hands on a part of this grant.",
}


@component
class GrantBriefing:
    store: Store
    grants: Grants

    async def explain(self, plan: Plan) -> None:
        if plan.execution.authority.grant_id is None:
            plan.sections.append("## Your authority\n\nYou hold no grant, so you cannot start or stop other runs.")
            return
        grant = self.store[Grant].get(plan.execution.authority.grant_id)
        limits = [
            f"{grant.mode_max} mode at most",
            grant.max_runs is not None and f"{grant.max_runs - queries.runs_used(self.store, grant.id)} more runs",
            grant.max_cost is not None
            and f"{grant.max_cost - self.grants.cost_used(grant):.2f} USD, your own cost included",
            grant.expires_at and f"until {local_time(grant.expires_at)}",
        ]
        ways = _HOW if "dispatch" in grant.actions else _HOW | {"create_task": _ADDS}
        lines = [
            f"## Your authority\n\nYou hold grant {grant.id}: {', '.join(grant.actions)}.",
            f"Limits: {'; '.join(limit for limit in limits if limit)}. Use `vivactl`, or its MCP tools.\n",
            *([_SHARES] if grant.max_cost is not None and "dispatch" in grant.actions else []),
            *(f"- {how}" for action, how in ways.items() if action in grant.actions),
            *([_READS] if plan.execution.work_location.kind == "repository" and "dispatch" in grant.actions else []),
            "\nThe team: " + ", ".join(f"{each.name} ({each.role})" for each in self.store.team()[:100]),
        ]
        plan.sections.append("\n".join(lines))
