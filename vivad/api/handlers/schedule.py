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
from vivad.api.vetting import Vetting, find_repositories
from vivad.delivery.issues import refuse_shell, require_home
from vivad.model.errors import VivaError
from vivad.model.options import Arguments, Limit, about
from vivad.model.record import stamp
from vivad.model.schedule import NOT_SCHEDULED, TIMING, NewSchedule, Preview, Terms
from vivad.model.team import check_name
from vivad.model.work import Kind
from vivad.model.zones import find_zone
from vivad.protocol.events import ScheduleAdded, ScheduleEdited, ScheduleRemoved, ScheduleResumed, ScheduleSaved
from vivad.runs.intake import kind_for
from vivad.runs.queue import Queue
from vivad.sandbox.passed import PassedValues
from vivad.schedule import firing
from vivad.schedule.awake import is_laptop
from vivad.schedule.cron import Cron
from vivad.schedule.firing import Firings
from vivad.schedule.records import Firing, Schedule
from vivad.schedule.removed import removal_of
from vivad.schedule.rules import parse_rule, preview_rule
from vivad.schedule.schedules import WAS_PAUSED, Schedules, starting
from vivad.schedule.views import firing_view, schedule_view
from vivad.store.store import Store
from vivad.system.component import component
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


@component
class ScheduleHandlers:
    store: Store
    firings: Firings
    passed_values: PassedValues
    queue: Queue
    schedules: Schedules
    vetting: Vetting

    @command("schedule.add", changes=True)
    async def add(self, call: Call, args: NewSchedule) -> View:
        """Have a member do a task by a cron rule, at an interval, or once. Each firing makes a new task."""
        terms, kind = await self._vetted(call, args)

        def change() -> View:
            now = time.time()
            rule = parse_rule(args.cron, args.every, args.at, args.tz, now)
            if self.store.value("SELECT count(*) FROM schedules") >= MAX_SCHEDULES:
                raise VivaError("TOO_LARGE", f"there are {MAX_SCHEDULES} schedules", "Remove some.")
            id, name = self.store[Schedule].new_id(), self._free(args.name)
            times: dict[str, Any] = starting(rule, now) | {"created_at": stamp(now)}
            schedule = Schedule(id=id, name=name, member_id=terms.to, kind=kind, terms=terms, **times)
            self.store[Schedule].insert(schedule)
            return self._saved(schedule, args.env, ScheduleAdded) | {"note": _sleep_note(terms)}

        return call.commit(change)

    @command("schedule.edit", changes=True)
    async def edit(self, call: Call, args: Edit) -> View:
        """Change a schedule's rule, text or options. Its history stays."""
        changes = args.changes
        before = self.store[Schedule].find(args.id)
        unset = {"condition" if name == "if" else name.replace("-", "_") for name in args.unset}
        if unknown := unset - set(Terms.__struct_fields__):
            raise VivaError("USAGE", f"a schedule has no option {min(unknown)!r:.80}", "See `vivactl schedule show`.")
        if not changes and not unset:
            raise VivaError("USAGE", "nothing to change", "See `vivactl schedule edit --help`.")
        unset |= {"repo", "no_repo"} if changes.keys() & {"repo", "no_repo"} else set()
        kept = {name: value for name, value in msgspec.to_builtins(before.terms).items() if name not in unset}
        given: NewSchedule = convert(kept | {"name": before.name} | changes, NewSchedule, "schedule.edit")
        terms, kind = await self._vetted(call, given)

        def change() -> View:
            schedule, now = self.store[Schedule].find(before.id), time.time()
            # One `now` for the end of the old rule and the start of the new, so that no firing is in both or neither.
            with self.store.transaction(schedule.actor):
                self.schedules.fire_due(schedule, now)
            name = schedule.name if given.name == schedule.name else self._free(given.name)
            self.store[Schedule].update(schedule, name=name, member_id=terms.to, kind=kind, terms=terms)
            if changes.keys() & set(TIMING):
                self._retime(schedule, given, now)
            return self._saved(schedule, self.passed_values.read(schedule.passed) | given.env, ScheduleEdited)

        return call.commit(change)

    @command("schedule.preview")
    def preview(self, call: Call, args: Preview) -> dict[str, Any]:
        """A rule in words, with its next times. Nothing is saved."""
        return preview_rule(args)

    @command("schedule.list")
    def list_(self, call: Call, args: Listing) -> list[View]:
        """Schedules: paused ones first, then by what fires next."""
        places = place_filters(self.store, args.project, args.workspace, owner=True).values()
        clause = """(?1 IS NULL OR project_id = ?1)
            AND (?2 IS NULL OR project_id IN (SELECT id FROM projects WHERE workspace_id = ?2))
            ORDER BY status != 'paused', next_at IS NULL, next_at LIMIT ?3"""
        return [
            schedule_view(self.store, schedule, 1)
            for schedule in self.store[Schedule].where(clause, *places, args.limit)
        ]

    @command("schedule.show")
    def show(self, call: Call, args: Id) -> View:
        """A schedule, with its next times and its last firing."""
        return schedule_view(self.store, self.store[Schedule].find(args.id))

    @command("schedule.history")
    def history(self, call: Call, args: History) -> list[View]:
        """Firings, newest first: each ran, was caught up or was skipped, with the reason."""
        filters: dict[str, object] = {"schedule_id = ?": self._current_or_removed(args.id) if args.id else None}
        return [firing_view(self.store, each) for each in self.store[Firing].newest(args.limit, filters)]

    @command("schedule.pause", changes=True)
    def pause(self, call: Call, args: Id) -> View:
        """Fire no more until resumed. What is queued or running goes on."""
        schedule = self.store[Schedule].find(args.id)
        if schedule.status == "active":
            firing.pause(self.store, schedule, None)
            self.schedules.rearm(schedule.id)
        return schedule_view(self.store, schedule)

    @command("schedule.resume", changes=True)
    def resume(self, call: Call, args: Id) -> View:
        """Fire again from now on. Only a one-off whose time passed during the pause is caught up."""
        now = time.time()
        schedule = self.store[Schedule].find(args.id)
        if schedule.status == "finished":
            hint = f"Give it a new time: `vivactl schedule edit {schedule.id} --at TIME`."
            raise VivaError("CONFLICT", f"{schedule.name} has had its one firing", hint)
        if schedule.status == "paused":
            self.schedules.skip_paused(schedule, now)
            self.store[Schedule].update(schedule, status="active", paused_for=None, failures=0)
            self.store.journal.append(ScheduleResumed.of(schedule))
            self.store.notices.clear(schedule.id)
            with self.store.transaction(schedule.actor):
                self.schedules.fire_due(schedule, now, WAS_PAUSED)
            self.schedules.rearm(schedule.id)
        return schedule_view(self.store, schedule)

    @command("schedule.run", changes=True)
    async def run(self, call: Call, args: Id) -> View:
        """Fire once now, even if paused. Its --if and its limits apply, and its regular times stay."""
        store = self.store
        schedule = store[Schedule].find(args.id)
        fired = call.commit(lambda: self.schedules.fire(schedule, time.time(), False, "the owner asked for it"))
        await store.until(lambda: fired.stage != "checking")
        self.queue.admit()
        await store.until(lambda: not any(each.task_id == fired.task_id for each in self.queue.starting.values()))
        return firing_view(self.store, store[Firing].get(fired.id))

    @command("schedule.remove", changes=True)
    def remove(self, call: Call, args: Id) -> View:
        """Remove a schedule. Its tasks and firings stay, and what is queued or running goes on."""
        schedule = self.store[Schedule].find(args.id)
        self.schedules.skip_paused(schedule, time.time())
        self.store[Schedule].delete(schedule.id)
        self.store.journal.append(ScheduleRemoved.of(schedule))
        self.store.notices.clear(schedule.id)
        self.schedules.rearm(schedule.id)
        self.store.after_commit(partial(self.passed_values.drop, schedule.id))
        return {"id": schedule.id, "name": schedule.name, "status": "removed"}

    async def _vetted(self, call: Call, args: NewSchedule) -> tuple[Terms, Kind]:
        if used := [name for name in NOT_SCHEDULED if getattr(args, name)]:
            raise VivaError("USAGE", f"a schedule cannot use --{used[0]}", "Leave it out.")
        vetted = await self.vetting.vet(call, args)
        repositories = [str(path) for path in await find_repositories(call, args.repo, args.no_repo)]
        if args.label is not None:
            if not repositories or not args.label.strip():
                raise VivaError("USAGE", "--label needs a label and a repository", "Give --label NAME and --repo PATH.")
            refuse_shell(vetted.assignee)
            await require_home(Path(repositories[0]))
        terms = Terms(**{name: getattr(args, name) for name in Terms.__struct_fields__} | asdict(vetted.options))
        terms = replace(terms, to=vetted.assignee.member.id, repo=repositories, env={})
        return terms, kind_for(vetted.assignee, vetted.options, args.kind)

    def _current_or_removed(self, reference: str) -> str:
        """A schedule's id. Its firings outlive it."""
        if not self.store[Schedule].matches(reference) and (removal := removal_of(self.store, reference)):
            return removal.decode(ScheduleRemoved).id
        return self.store[Schedule].find(reference).id

    def _free(self, name: str) -> str:
        if self.store[Schedule].first("name = ?", check_name(name)):
            raise VivaError(
                "CONFLICT", f"there is already a schedule {name!r}", "Edit or remove it, or choose another name."
            )
        return name

    def _retime(self, schedule: Schedule, given: NewSchedule, now: float) -> None:
        self.schedules.skip_paused(schedule, now)
        rule = replace(schedule.rule, zone=find_zone(given.tz or schedule.rule.zone).key)
        if (given.cron, given.every, given.at) != (None, None, None):
            rule = parse_rule(given.cron, given.every, given.at, rule.zone, now)
        elif not isinstance(rule, Cron):  # its times are the same in any zone
            self.store[Schedule].update(schedule, rule=rule)
            return
        status = "paused" if schedule.status == "paused" else "active"
        self.store[Schedule].update(schedule, status=status, **starting(rule, now))

    def _saved(self, schedule: Schedule, env: dict[str, str], event: type[ScheduleSaved]) -> View:
        project = project_for(self.store, schedule.terms.repo, firing.project_of(self.store, schedule))
        self.store[Schedule].update(schedule, project_id=project and project.id)
        # A firing is rehearsed and rolled back, so that whatever would refuse it at night refuses now.
        with suppress(_Rehearsed), self.store.transaction():
            self.firings.queue_task(replace(schedule, passed=None), [])
            raise _Rehearsed
        self.store[Schedule].update(schedule, passed=self.passed_values.keep(schedule.id, schedule.terms.pass_env, env))
        self.store.journal.append(event.of(schedule, rule=schedule.rule.words()))
        self.schedules.rearm(schedule.id)
        return schedule_view(self.store, schedule)


def _sleep_note(terms: Terms) -> str | None:
    if not is_laptop():
        return None
    then = "is skipped" if terms.no_catch_up else "runs when it wakes"
    return f"This is a laptop, and Viva does not wake it. Work that comes due while it sleeps {then}."
