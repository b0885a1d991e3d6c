"""Takes a request for a run into the queue, or refuses it. People, agents and schedules all come this way."""

from datetime import datetime

from msgspec.structs import replace

from vivad.agents.members import Members, ResolvedMember
from vivad.model.errors import VivaError
from vivad.model.execution import Dispatch, Execution, Request, RunSpec
from vivad.model.language import english
from vivad.model.moments import parse_moment
from vivad.model.options import RunOptions
from vivad.model.record import random_id, stamp
from vivad.model.team import Mode
from vivad.model.where import HERE
from vivad.model.work import READING_KINDS, Kind, Task, worktree_key
from vivad.model.zones import find_zone
from vivad.runs import queries
from vivad.runs.queue import Queue
from vivad.runs.steps import Steps
from vivad.store.store import Store
from vivad.system.component import component


def kind_for(assignee: ResolvedMember, options: RunOptions, given: Kind | None) -> Kind:
    return given or ("implementation" if (options.mode or assignee.role.default_mode) == "write" else "research")


def mode_for(assignee: ResolvedMember, options: RunOptions, kind: Kind, in_repository: bool) -> Mode:
    reads = in_repository and kind in READING_KINDS
    if options.mode == "write" and reads:
        hint = "Leave --mode out, or make a task of the kind implementation with `vivactl run`."
        raise VivaError("INVALID", f"a {kind} task reads the repository itself, and cannot write", hint)
    return options.mode or ("read_only" if reads else assignee.role.default_mode)


def new_spec(
    task: Task, assignee: ResolvedMember, options: RunOptions, request: Request, passed: str | None, *context: str
) -> RunSpec:
    mode = options.mode or mode_for(assignee, options, task.kind, bool(task.repositories))
    return RunSpec(
        member_id=assignee.member.id, mode=mode, options=options, request=request, passed=passed, context=context
    )


@component
class Intake:
    store: Store
    steps: Steps
    members: Members
    queue: Queue

    def submit(self, task: Task, assignee: ResolvedMember, spec: RunSpec) -> Dispatch:
        """Queue a run, in the open transaction."""
        options, request = spec.options, spec.request
        if task.status == "closed":
            raise VivaError(
                "CONFLICT",
                english(f"task {task.id} is closed"),
                english(f"Reopen it: `vivactl task reopen {task.id}`."),
            )
        if options.not_before:
            moment = parse_moment(options.not_before, datetime.now(find_zone()))
            options = replace(options, not_before=stamp(moment.timestamp()))
        if request.kind == "worker":  # Else the slot that it lends would go to other work of its own rank.
            options = replace(options, priority=self.store[Execution].get(request.id).options.priority)
        writes = worktree_key(task.id, options.variant) if spec.mode == "write" and task.has_worktree else None
        spec = replace(spec, options=options, writes=writes, machine=None)
        dispatch = Dispatch(id=random_id(Dispatch.letter, 12), task_id=task.id, spec=spec, queued_at=stamp())
        for authorize in self.steps.authorize:
            authorize(dispatch)
        for place in self.steps.place:
            dispatch.spec = place(dispatch, assignee)
        mode = mode_for(assignee, options, task.kind, bool(task.repositories))
        self.members.check_fit(assignee, mode, options, here=dispatch.options.on in (None, HERE))
        for accept in self.steps.accept:
            dispatch.spec = accept(dispatch, assignee)
        self.store[Task].update(
            task, assignees=list(dict.fromkeys([*task.assignees, assignee.member.id])), dropped=None, problem=None
        )
        queries.clear_answered_notices(self.store, dispatch)
        self.queue.add(dispatch)
        return dispatch
