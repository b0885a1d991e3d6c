"""Takes a request for a run into the queue, or refuses it. People, agents and schedules all come this way."""

from datetime import datetime
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from vivad.control.call import Call
from vivad.dispatch.crew import Crew, check_fit
from vivad.dispatch.queue import Queue
from vivad.grants.ledger import Ledger
from vivad.model.errors import VivaError
from vivad.model.execution import Dispatch, Execution, Request
from vivad.model.grant import forbidden
from vivad.model.moments import parse_duration, parse_moment
from vivad.model.options import RunOptions, options_in
from vivad.model.record import random_id, stamp
from vivad.model.team import Mode
from vivad.model.work import READING_KINDS, Kind, Task, worktree_key
from vivad.repos.discovery import discover
from vivad.schedule.zones import find_zone
from vivad.viva import Viva


async def find_repositories(call: Call, given: list[str], no_repo: bool) -> list[Path]:
    """What `--repo` and `--no-repo` mean. A member's subtask stays within the repositories of its own task."""
    if no_repo and given:
        raise VivaError("USAGE", "--repo and --no-repo exclude each other", "Give one of them.")
    if no_repo:
        return []
    if call.caller:
        return _inherited(call, given)
    found = []
    for reference in given or ["."]:
        path = call.path(reference)
        if (repository := await discover(path)) is None:
            raise VivaError(
                "INVALID", f"{path} is not in a git repository", "Give --repo PATH. For a task without one, --no-repo."
            )
        found.append(repository)
    return list(dict.fromkeys(found))


def _inherited(call: Call, given: list[str]) -> list[Path]:
    known = {Path(path): Path(c.repository) for c in call.own.checkouts for path in (c.repository, c.worktree) if path}
    paths = [call.path(reference) for reference in given]
    if foreign := [path for path in paths if path not in known]:
        raise forbidden(f"{foreign[0]} is not a repository of this execution's task", "Leave --repo out.")
    return list(dict.fromkeys(known[path] for path in paths or known))


def checked_options(call: Call, arguments: RunOptions) -> RunOptions:
    """The options as they are stored: paths made absolute, and durations known to be readable."""
    options = options_in(arguments)
    for name in ("timeout", "stall", "expires"):
        if (text := getattr(options, name)) is not None and parse_duration(text) <= 0:
            raise VivaError("INVALID", f"{name} must be longer than zero", "Give a duration such as 90s or 1h30m.")
    if not options.allow and (options.allow_mode or options.max_runs is not None or options.expires):
        raise VivaError("USAGE", "--allow-mode, --max-runs and --expires limit a grant", "Give --allow too.")
    options.allow_write = [str(_opening(call, path)) for path in options.allow_write]
    options.allow_socket = [str(_opening(call, path)) for path in options.allow_socket]
    return options


def _opening(call: Call, given: str) -> Path:
    path = call.path(given)
    if path.is_relative_to(call.viva.home.path):
        raise VivaError("INVALID", f"{path} is in Viva's home, which no run may reach", "Name a path outside it.")
    if not path.exists():
        raise VivaError("INVALID", f"{path} does not exist", "Create it first, or name the folder around it.")
    return path


def kind_for(crew: Crew, options: RunOptions, given: Kind | None) -> Kind:
    return given or ("implementation" if (options.mode or crew.role.default_mode) == "write" else "research")


def mode_for(crew: Crew, options: RunOptions, kind: Kind, in_repository: bool) -> Mode:
    reads = in_repository and kind in READING_KINDS
    if options.mode == "write" and reads:
        hint = "Leave --mode out, or make a task of the kind implementation with `vivactl run`."
        raise VivaError("INVALID", f"a {kind} task reads the repository itself, and cannot write", hint)
    return options.mode or ("read_only" if reads else crew.role.default_mode)


def submit(viva: Viva, task: Task, crew: Crew, options: RunOptions, request: Request, **fields: Any) -> Dispatch:
    """Queue a run, in the open transaction. `fields` are further fields of the dispatch."""
    if task.status == "closed":
        raise VivaError("CONFLICT", f"task {task.id} is closed", f"Reopen it: `vivactl task reopen {task.id}`.")
    if options.not_before:
        moment = parse_moment(options.not_before, datetime.now(find_zone()))
        options = replace(options, not_before=stamp(moment.timestamp()))
    if request.kind == "worker":  # Else the slot that it lends would go to other work of its own rank.
        options = replace(options, priority=viva.store[Execution].get(request.id).options.priority)
    dispatch = Dispatch(
        id=random_id(Dispatch.letter, 12),
        task_id=task.id,
        member_id=crew.member.id,
        mode=options.mode or mode_for(crew, options, task.kind, bool(task.repositories)),
        options=options,
        request=request,
        queued_at=stamp(),
        **fields,
    )
    if dispatch.mode == "write" and task.has_worktree:
        dispatch.writes = worktree_key(task.id, options.variant)
    viva[Ledger].accept(dispatch)  # first, so that a request past its grant is always journalled as that
    check_fit(viva, crew, mode_for(crew, options, task.kind, bool(task.repositories)), options)
    for accept in viva.hooks.accept:
        accept(dispatch, crew)
    viva.store[Task].update(task, assignees=list(dict.fromkeys([*task.assignees, crew.member.id])), problem=None)
    # A question stands until its run is continued, or the owner sends the member back in.
    dealt_with = "task_id = ? AND member_id = ? AND (kind != 'question' OR id IS ? OR ? = 'user')"
    viva.notices.clear_where(dealt_with, task.id, crew.member.id, dispatch.continues, request.kind)
    viva[Queue].add(dispatch)
    return dispatch
