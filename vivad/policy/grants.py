"""Who holds which grant, and what has been spent against it. Changes belong in a transaction."""

import time
from functools import partial
from typing import Any

from vivad.model.execution import Dispatch, Execution, Request
from vivad.model.grant import Grant, forbidden, narrow
from vivad.model.language import english
from vivad.model.moments import parse_duration
from vivad.model.record import seconds_of, stamp
from vivad.model.settings import DEFAULT_RUNS, MAX_DEPTH
from vivad.model.team import OWNER, Actor
from vivad.model.work import Task
from vivad.policy import queries
from vivad.protocol.events import GrantIssued, GrantRevoked
from vivad.runs.queue import Queue
from vivad.runs.runs import Runs
from vivad.store.store import Store
from vivad.system.alarms import Alarms
from vivad.system.component import component

MOST_DERIVED = 500  # subtasks, and delegated grants, under one of the owner's grants


@component
class Grants:
    store: Store
    alarms: Alarms
    queue: Queue
    runs: Runs

    def issue(self, request: Request, grantee: str, task: Task, expires: str | None, **terms: Any) -> Grant:
        """A grant from whoever made `request`. A member's is a delegation of the grant that it spends."""
        grant = Grant(
            id=self.store[Grant].new_id(),
            source=Actor("worker", request.id) if request.kind == "worker" else OWNER,
            grantee=grantee,
            task_id=task.id,
            expires_at=stamp(time.time() + parse_duration(expires)) if expires else None,
            created_at=stamp(),
            **terms,
        )
        if request.kind == "worker":
            self._delegate(grant, self._spent_by(request, "delegate", task))
        elif grant.max_runs is None:
            grant.max_runs = self.store.settings[DEFAULT_RUNS]
        self.store[Grant].insert(grant)
        self.store.journal.append(GrantIssued(grant), task)
        return grant

    def revoke(self, grant: Grant, reason: str) -> None:
        for revoked in queries.unrevoked_family(self.store, grant.id):
            self.store[Grant].update(revoked, revoked_at=stamp())
            task = self.store[Task].get(revoked.task_id)
            self.store.journal.append(GrantRevoked(id=revoked.id, reason=reason, through=grant.id), task)
        self._cancel_queued(grant.id, english(f"grant {grant.id} was revoked"))

    def held(self, member_id: str, task_id: str, request: Request) -> list[Grant]:
        """Newest first, lapsed ones too.

        A run that was asked for on a delegated grant has only what stems from that one. Else a delegate could get past
        its limits by dispatching the member that set them.
        """
        held = queries.grants_of(self.store, member_id, task_id)
        if request.grant_id and self.store[Grant].get(request.grant_id).delegated_from:
            return [grant for grant in held if request.grant_id in (each.id for each in self.line(grant.id))]
        return held

    def spendable(self, caller: Execution, action: str, chosen: object) -> Grant:
        """The grant that an execution spends: the one it names, else the one it began with, else the newest."""
        held = self.held(caller.member_id, caller.task_id, caller.request)
        if chosen:
            held = [grant for grant in held if grant.id.startswith(str(chosen))]
        if not held:
            raise forbidden(
                english(f"this member holds no {f'grant {chosen!s:.40}' if chosen else 'grant'} for its task")
            )
        now = stamp()
        grant = min(
            held, key=lambda g: (bool(g.lapsed(now)), action not in g.actions, g.id != caller.authority.grant_id)
        )
        _require(grant, action)
        return grant

    def other_grants(self, caller: Execution, grant: Grant) -> list[str]:
        held = self.held(caller.member_id, caller.task_id, caller.request)
        return [each.id for each in held if each.id != grant.id and not each.lapsed(stamp())]

    def require_cover(self, grant: Grant, task: Task) -> None:
        """A grant covers its task, and the subtasks made with it or with what was delegated from it."""
        made_with = self.line(task.grant_id)
        if task.id != grant.task_id and grant.id not in (each.id for each in made_with):
            raise forbidden(english(f"grant {grant.id} does not cover task {task.id}"))

    def subtask_of(self, request: Request, parent: Task) -> dict[str, Any]:
        """The fields of a task that a member creates."""
        grant = self._spent_by(request, "create_task", parent)
        root = self.line(grant.id)[-1]
        if queries.family_subtasks(self.store, root.id) >= MOST_DERIVED:
            raise forbidden(f"grant {root.id} has been used for {MOST_DERIVED} subtasks, which is the limit")
        shared = {"workspace_id": parent.workspace_id, "project_id": parent.project_id}
        return {"parent_id": parent.id, "grant_id": grant.id, **shared}

    def accept(self, dispatch: Dispatch) -> None:
        """Check a dispatch against the grant that it spends, give it the one that it will hold, and charge both."""
        task = self.store[Task].get(dispatch.task_id)
        spent = self._spend(dispatch, task) if dispatch.request.kind == "worker" else []
        held = self._to_hold(dispatch, task)
        dispatch.grant_id = held.id if held else None
        # A run's cost counts against the grant that it holds too, so that a limit covers the coordinator's own.
        # A cancelled request stays counted, or a member could ask and cancel for ever.
        charges = {grant.id: 0 for grant in self.line(dispatch.grant_id)} | {grant.id: 1 for grant in spent}
        for grant_id, run in charges.items():
            queries.charge(self.store, grant_id, dispatch.id, run)
        if spent:
            self.store.after_commit(partial(self._watch, spent[0]))

    def line(self, grant_id: str | None) -> list[Grant]:
        """A grant and its ancestors, the owner's last."""
        line = []
        while grant_id:
            line.append(self.store[Grant].get(grant_id))
            grant_id = line[-1].delegated_from
        return line

    def cost_used(self, grant: Grant) -> float:
        so_far = {id: run.cost_usd for id, run in self.runs.live.items()}
        return float(sum(cost or so_far.get(id) or 0 for id, cost in queries.charged_costs(self.store, grant.id)))

    def cost_left(self, dispatch_id: str) -> float | None:
        """USD that remain under the tightest grant that a dispatch counts against. None where none limits cost."""
        return min(self.budgets(dispatch_id).values(), default=None)

    def budgets(self, dispatch_id: str) -> dict[str, float]:
        charged = queries.charged_grants(self.store, dispatch_id)
        return {grant.id: grant.max_cost - self.cost_used(grant) for grant in charged if grant.max_cost is not None}

    def _spent_by(self, request: Request, action: str, task: Task, automatic: bool = False) -> Grant:
        """Checked afresh inside the transaction, since the grant may have lapsed after the gate."""
        caller = self.runs.live.get(request.id)
        # What Viva repeats or does on a standing order, like a queued request, outlasts whoever made it.
        standing = automatic or (caller and caller.execution.status == "running")
        if request.grant_id is None or not standing:
            raise forbidden(f"execution {request.id} has no authority left")
        grant = self.store[Grant].get(request.grant_id)
        _require(grant, action)
        self.require_cover(grant, task)
        return grant

    def _delegate(self, grant: Grant, parent: Grant) -> None:
        if grant.grantee == parent.grantee:
            raise forbidden("a member cannot grant to itself", "Use the grant that it already holds.")
        line = self.line(parent.id)
        if len(line) >= self.store.settings[MAX_DEPTH]:
            raise forbidden(f"grant {parent.id} is already {len(line)} deep, which is max_delegation_depth")
        if queries.family_size(self.store, line[-1].id) > MOST_DERIVED:
            raise forbidden(f"grant {line[-1].id} has been delegated {MOST_DERIVED} times, which is the limit")
        narrow(grant, parent)

    def _spend(self, dispatch: Dispatch, task: Task) -> list[Grant]:
        grant = self._spent_by(dispatch.request, "dispatch", task, dispatch.spec.automatic)
        if not grant.permits(dispatch.mode):
            raise forbidden(
                english(f"grant {grant.id} allows read_only at most"), english("Dispatch with --mode read_only.")
            )
        if (depth := len(self.runs.askers(dispatch.request))) > self.store.settings[MAX_DEPTH]:
            raise forbidden(f"this work has been handed on {depth - 1} times, which is max_delegation_depth")
        line = self.line(grant.id)
        further = 0 if dispatch.continues else (dispatch.options.fix or 0) + bool(dispatch.options.review)
        for each in line:
            if each.max_runs is not None and queries.runs_used(self.store, each.id) >= each.max_runs:
                raise forbidden(english(f"grant {each.id} has used all of its {each.max_runs} runs"))
            if further and each.max_runs and queries.runs_used(self.store, each.id) + further >= each.max_runs:
                raise forbidden(
                    english(f"grant {each.id} has too few runs left"),
                    english("Each round and review is one. Ask for fewer."),
                )
            if each.max_cost is not None and self.cost_used(each) >= each.max_cost:
                raise forbidden(english(f"grant {each.id} has used all of its {each.max_cost:g} USD"))
            if each.max_cost is not None and (dispatch.options.max_cost or 0) > each.max_cost:
                raise forbidden(
                    english(f"grant {each.id} limits USD to {each.max_cost:g}"), english("Ask for no more than that.")
                )
        return line

    def _to_hold(self, dispatch: Dispatch, task: Task) -> Grant | None:
        options = dispatch.options
        if options.allow:
            parent = self.line(dispatch.request.grant_id)[:1]
            return self.issue(
                dispatch.request,
                dispatch.member_id,
                task,
                options.expires,
                actions=list(dict.fromkeys(options.allow)),
                mode_max=options.allow_mode or (parent[0].mode_max if parent else "write"),
                max_runs=options.max_runs,
                max_cost=options.max_cost,
                reason=f"given with a dispatch by {dispatch.request.kind} {dispatch.request.id}",
            )
        held = [
            grant for grant in self.held(dispatch.member_id, task.id, dispatch.request) if not grant.lapsed(stamp())
        ]
        if options.grant and dispatch.request.kind != "worker":
            held = [grant for grant in held if grant.id.startswith(options.grant)]
            if not held:
                hint = "From the owner, --grant only picks among the live grants that the member holds for the task."
                raise forbidden("the owner cannot spend a grant", hint)
        return next(iter(held), None)

    def why_wait(self, dispatch: Dispatch) -> str | None:
        """The alarm that cancels it may be a moment late, as after a suspend."""
        grant = self.store[Grant].get(dispatch.request.grant_id) if dispatch.request.grant_id else None
        return english(f"grant {grant.id} {lapse}") if grant and (lapse := grant.lapsed(stamp())) else None

    def cancel_unaffordable(self, execution: Execution) -> None:
        for grant_id, left in self.budgets(execution.dispatch_id).items():
            if left <= 0:
                self._cancel_queued(grant_id, english(f"grant {grant_id} has used all of its money"))

    def _cancel_queued(self, grant_id: str, reason: str) -> None:
        ids = queries.queued_on(self.store, grant_id)
        self.queue.cancel((dispatch for dispatch in self.queue.all() if dispatch.id in ids), reason)

    def watch_queued(self) -> None:
        for grant_id in {dispatch.request.grant_id for dispatch in self.queue.all()}:
            if grant_id:
                self._watch(self.store[Grant].get(grant_id))

    def _watch(self, grant: Grant) -> None:
        """No delegation outlasts its parent, so a grant's own time is the only one that matters."""
        if grant.expires_at:
            self.alarms.set(grant.id, seconds_of(grant.expires_at), partial(self._expire, grant))

    def _expire(self, grant: Grant) -> None:
        cancel = partial(self._cancel_queued, grant.id, english(f"grant {grant.id} has expired"))
        self.store.persist_soon(cancel)


def _require(grant: Grant, action: str) -> None:
    if lapse := grant.lapsed(stamp()):
        raise forbidden(english(f"grant {grant.id} {lapse}"))
    if action not in grant.actions:
        raise forbidden(english(f"grant {grant.id} does not include {action}"))
