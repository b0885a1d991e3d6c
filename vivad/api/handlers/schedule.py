"""Schedules: the owner's standing orders."""

import time
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import msgspec
from msgspec.structs import asdict, replace

from vivad.api.call import Call
from vivad.api.command import Id, command
from vivad.api.gate import convert
from vivad.api.vetting import find_repositories, vet
from vivad.delivery.issues import refuse_shell, require_home
from vivad.model.errors import VivaError
from vivad.model.options import Arguments, Limit, about
from vivad.model.record import stamp
from vivad.model.schedule import NOT_SCHEDULED, TIMING, NewSchedule, Preview, Terms
from vivad.model.team import check_name
from vivad.model.work import Kind
from vivad.model.zones import find_zone
from vivad.runs.intake import kind_for
from vivad.runs.queue import Queue
from vivad.sandbox.passed import drop_passed, keep_passed, read_passed
from vivad.schedule import firing
from vivad.schedule.awake import is_laptop
from vivad.schedule.cron import Cron
from vivad.schedule.records import Firing, Schedule
from vivad.schedule.removed import removal_of
from vivad.schedule.rules import parse_rule, preview_rule
from vivad.schedule.schedules import WAS_PAUSED, Schedules, starting
from vivad.schedule.views import firing_view, schedule_view
from vivad.viva import Viva
from vivad.worktrees.listing import place_filters
from vivad.worktrees.registry import project_for

MAX_SCHEDULES = 20_000
View = dict[str, Any]


class Edit(Id):
    changes: Annotated[dict[str, Any], about("Any arguments of schedule.add.")] = {}
    unset: Annotated[list[str], about("Options to put back to their defaults.")] = []


class Listing(Arguments):
    project: str | None = None
    workspace: str | None = None
    limit: Limit = 200


class History(Arguments):
    id: Annotated[str | None, about("Default: all schedules.")] = None
    limit: Limit = 50


class _Rehearsed(Exception):
    pass


@command("schedule.add", changes=True)
async def add(call: Call, args: NewSchedule) -> View:
    """Have a member do a task by a cron rule, at an interval, or once. Each firing makes a new task."""
    viva = call.viva
    terms, kind = await _vetted(call, args)

    def change() -> View:
        now = time.time()
        rule = parse_rule(args.cron, args.every, args.at, args.tz, now)
        if viva.store.value("SELECT count(*) FROM schedules") >= MAX_SCHEDULES:
            raise VivaError("TOO_LARGE", f"there are {MAX_SCHEDULES} schedules", "Remove some.")
        id, name = viva.store[Schedule].new_id(), _free(viva, args.name)
        times: dict[str, Any] = starting(rule, now) | {"created_at": stamp(now)}
        schedule = Schedule(id=id, name=name, member_id=terms.to, kind=kind, terms=terms, **times)
        viva.store[Schedule].insert(schedule)
        return _saved(viva, schedule, args.env, "schedule.added") | {"note": _sleep_note(terms)}

    return call.commit(change)


@command("schedule.edit", changes=True)
async def edit(call: Call, args: Edit) -> View:
    """Change a schedule's rule, text or options. Its history stays."""
    viva, changes = call.viva, args.changes
    before = viva.store[Schedule].find(args.id)
    unset = {"condition" if name == "if" else name.replace("-", "_") for name in args.unset}
    if unknown := unset - set(Terms.__struct_fields__):
        raise VivaError("USAGE", f"a schedule has no option {min(unknown)!r:.80}", "See `vivactl schedule show`.")
    if not changes and not unset:
        raise VivaError("USAGE", "nothing to change", "See `vivactl schedule edit --help`.")
    unset |= {"repo", "no_repo"} if changes.keys() & {"repo", "no_repo"} else set()
    kept = {name: value for name, value in msgspec.to_builtins(before.terms).items() if name not in unset}
    given: NewSchedule = convert(kept | {"name": before.name} | changes, NewSchedule, "schedule.edit")
    terms, kind = await _vetted(call, given)

    def change() -> View:
        schedule, now = viva.store[Schedule].find(before.id), time.time()
        # One `now` for the end of the old rule and the start of the new, so that no firing is in both or in neither.
        with viva.store.transaction(schedule.actor):
            viva[Schedules].fire_due(schedule, now)
        name = schedule.name if given.name == schedule.name else _free(viva, given.name)
        viva.store[Schedule].update(schedule, name=name, member_id=terms.to, kind=kind, terms=terms)
        if changes.keys() & set(TIMING):
            _retime(viva, schedule, given, now)
        return _saved(viva, schedule, read_passed(viva, schedule.passed) | given.env, "schedule.edited")

    return call.commit(change)


@command("schedule.preview")
def preview(call: Call, args: Preview) -> dict[str, Any]:
    """A rule in words, with its next times. Nothing is saved."""
    return preview_rule(args)


@command("schedule.list")
def list_(call: Call, args: Listing) -> list[View]:
    """Schedules: paused ones first, then by what fires next."""
    viva = call.viva
    places = place_filters(viva, args.project, args.workspace, owner=True).values()
    clause = """(?1 IS NULL OR project_id = ?1)
        AND (?2 IS NULL OR project_id IN (SELECT id FROM projects WHERE workspace_id = ?2))
        ORDER BY status != 'paused', next_at IS NULL, next_at LIMIT ?3"""
    return [schedule_view(viva, schedule, 1) for schedule in viva.store[Schedule].where(clause, *places, args.limit)]


@command("schedule.show")
def show(call: Call, args: Id) -> View:
    """A schedule, with its next times and its last firing."""
    return schedule_view(call.viva, call.viva.store[Schedule].find(args.id))


@command("schedule.history")
def history(call: Call, args: History) -> list[View]:
    """Firings, newest first: each ran, was caught up or was skipped, with the reason."""
    viva = call.viva
    filters: dict[str, object] = {"schedule_id = ?": _current_or_removed(viva, args.id) if args.id else None}
    return [firing_view(viva, each) for each in viva.store[Firing].newest(args.limit, filters)]


@command("schedule.pause", changes=True)
def pause(call: Call, args: Id) -> View:
    """Fire no more until resumed. What is queued or running goes on."""
    schedule = call.viva.store[Schedule].find(args.id)
    if schedule.status == "active":
        firing.pause(call.viva, schedule, None)
        call.viva[Schedules].rearm(schedule.id)
    return schedule_view(call.viva, schedule)


@command("schedule.resume", changes=True)
def resume(call: Call, args: Id) -> View:
    """Fire again from now on. Only a one-off whose time passed during the pause is caught up."""
    viva, now = call.viva, time.time()
    schedule = viva.store[Schedule].find(args.id)
    if schedule.status == "finished":
        hint = f"Give it a new time: `vivactl schedule edit {schedule.id} --at TIME`."
        raise VivaError("CONFLICT", f"{schedule.name} has had its one firing", hint)
    if schedule.status == "paused":
        viva[Schedules].skip_paused(schedule, now)
        viva.store[Schedule].update(schedule, status="active", paused_for=None, failures=0)
        viva.journal.append("schedule.resumed", id=schedule.id, name=schedule.name)
        viva.notices.clear(schedule.id)
        with viva.store.transaction(schedule.actor):
            viva[Schedules].fire_due(schedule, now, WAS_PAUSED)
        viva[Schedules].rearm(schedule.id)
    return schedule_view(viva, schedule)


@command("schedule.run", changes=True)
async def run(call: Call, args: Id) -> View:
    """Fire once now, even if paused. Its --if and its limits apply, and its regular times stay."""
    viva, store = call.viva, call.viva.store
    schedule = store[Schedule].find(args.id)
    fired = call.commit(lambda: viva[Schedules].fire(schedule, time.time(), False, "the owner asked for it"))
    await store.until(lambda: fired.stage != "checking")
    viva[Queue].admit()
    await store.until(lambda: not any(each.task_id == fired.task_id for each in viva[Queue].starting.values()))
    return firing_view(viva, store[Firing].get(fired.id))


@command("schedule.remove", changes=True)
def remove(call: Call, args: Id) -> View:
    """Remove a schedule. Its tasks and firings stay, and what is queued or running goes on."""
    viva = call.viva
    schedule = viva.store[Schedule].find(args.id)
    viva[Schedules].skip_paused(schedule, time.time())
    viva.store[Schedule].delete(schedule.id)
    viva.journal.append("schedule.removed", id=schedule.id, name=schedule.name)
    viva.notices.clear(schedule.id)
    viva[Schedules].rearm(schedule.id)
    viva.store.after_commit(partial(drop_passed, viva, schedule.id))
    return {"id": schedule.id, "name": schedule.name, "status": "removed"}


async def _vetted(call: Call, args: NewSchedule) -> tuple[Terms, Kind]:
    if used := [name for name in NOT_SCHEDULED if getattr(args, name)]:
        raise VivaError("USAGE", f"a schedule cannot use --{used[0]}", "Leave it out.")
    vetted = await vet(call, args)
    repositories = [str(path) for path in await find_repositories(call, args.repo, args.no_repo)]
    if args.label is not None:
        if not repositories or not args.label.strip():
            raise VivaError("USAGE", "--label needs a label and a repository", "Give --label NAME and --repo PATH.")
        refuse_shell(vetted.assignee)
        await require_home(Path(repositories[0]))
    terms = Terms(**{name: getattr(args, name) for name in Terms.__struct_fields__} | asdict(vetted.options))
    terms = replace(terms, to=vetted.assignee.member.id, repo=repositories, env={})
    return terms, kind_for(vetted.assignee, vetted.options, args.kind)


def _current_or_removed(viva: Viva, reference: str) -> str:
    """A schedule's id. Its firings outlive it."""
    if not viva.store[Schedule].matches(reference) and (removal := removal_of(viva, reference)):
        return str(removal.data["id"])
    return viva.store[Schedule].find(reference).id


def _free(viva: Viva, name: str) -> str:
    if viva.store[Schedule].first("name = ?", check_name(name)):
        raise VivaError(
            "CONFLICT", f"there is already a schedule {name!r}", "Edit or remove it, or choose another name."
        )
    return name


def _retime(viva: Viva, schedule: Schedule, given: NewSchedule, now: float) -> None:
    viva[Schedules].skip_paused(schedule, now)
    rule = replace(schedule.rule, zone=find_zone(given.tz or schedule.rule.zone).key)
    if (given.cron, given.every, given.at) != (None, None, None):
        rule = parse_rule(given.cron, given.every, given.at, rule.zone, now)
    elif not isinstance(rule, Cron):  # its times are the same in any zone
        viva.store[Schedule].update(schedule, rule=rule)
        return
    status = "paused" if schedule.status == "paused" else "active"
    viva.store[Schedule].update(schedule, status=status, **starting(rule, now))


def _saved(viva: Viva, schedule: Schedule, env: dict[str, str], event: str) -> View:
    project = project_for(viva, schedule.terms.repo, firing.project_of(viva, schedule))
    viva.store[Schedule].update(schedule, project_id=project and project.id)
    # A firing is rehearsed and rolled back, so that whatever would refuse it at night refuses now.
    with suppress(_Rehearsed), viva.store.transaction():
        firing.queue_task(viva, replace(schedule, passed=None), [])
        raise _Rehearsed
    viva.store[Schedule].update(schedule, passed=keep_passed(viva, schedule.id, schedule.terms.pass_env, env))
    viva.journal.append(event, id=schedule.id, name=schedule.name, rule=schedule.rule.words(), terms=schedule.terms)
    viva[Schedules].rearm(schedule.id)
    return schedule_view(viva, schedule)


def _sleep_note(terms: Terms) -> str | None:
    if not is_laptop():
        return None
    then = "is skipped" if terms.no_catch_up else "runs when it wakes"
    return f"This is a laptop, and Viva does not wake it. Work that comes due while it sleeps {then}."
