"""Schedules: the owner's standing orders."""

import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import asdict, replace

from viva_supervisor.platform import Platform
from vivad.api.call import Call
from vivad.api.command import handles
from vivad.api.gate import convert
from vivad.api.trigger_access import TriggerAccess
from vivad.api.vetting import Vetting, find_repositories
from vivad.delivery.issues import refuse_shell, require_home
from vivad.model.cron import Cron
from vivad.model.errors import VivaError
from vivad.model.language import english
from vivad.model.record import stamp
from vivad.model.schedule import Terms
from vivad.model.schedule_rules import At, Rule, parse_rule, preview_rule
from vivad.model.team import check_name
from vivad.model.trigger import OnRequest
from vivad.model.work import Kind
from vivad.model.zones import find_zone
from vivad.protocol import schedule as commands
from vivad.protocol.command import reply_from
from vivad.protocol.events import ScheduleAdded, ScheduleEdited, ScheduleRemoved, ScheduleResumed, ScheduleSaved
from vivad.protocol.schedule import Added, FiringView, NamedTerms, NewSchedule, OneSchedule, ScheduleView
from vivad.runs.intake import kind_for
from vivad.runs.queue import Queue
from vivad.sandbox.passed import PassedValues
from vivad.schedule import firing, queries
from vivad.schedule.firing import Firings
from vivad.schedule.records import Firing, Schedule
from vivad.schedule.schedules import WAS_PAUSED, Schedules, starting
from vivad.schedule.sleep import idle_minutes, sleep_note
from vivad.schedule.views import firing_view, schedule_view
from vivad.store.store import Store
from vivad.system.component import component
from vivad.worktrees.listing import scope_of
from vivad.worktrees.registry import project_for

MAX_SCHEDULES = 20_000


class _Rehearsed(Exception):
    pass


@component
class ScheduleHandlers:
    store: Store
    access: TriggerAccess
    firings: Firings
    passed_values: PassedValues
    queue: Queue
    schedules: Schedules
    vetting: Vetting
    platform: Platform

    @handles(commands.ADD)
    async def add(self, call: Call, args: NewSchedule) -> Added:
        terms, kind = await self.vetted(call, args)
        idle = await idle_minutes(self.platform)

        def change() -> Added:
            now = time.time()
            rule = parse_rule(args.cron, args.every, args.at, args.tz, now)
            schedule = self.insert(args, terms, kind, rule, now)
            note = sleep_note(self.platform, idle, rule.after(now), not isinstance(rule, At), not terms.no_catch_up)
            return reply_from(Added, schedule_view(self.store, schedule), note=note)

        return call.commit(change)

    def insert(self, args: NamedTerms, terms: Terms, kind: Kind, rule: Rule, now: float) -> Schedule:
        """In the open transaction."""
        if queries.count(self.store) >= MAX_SCHEDULES:
            raise VivaError("TOO_LARGE", f"there are {MAX_SCHEDULES} schedules", "Remove some.")
        id, name = self.store[Schedule].new_id(), self.free(args.name)
        times: dict[str, Any] = starting(rule, now) | {"created_at": stamp(now)}
        schedule = Schedule(id=id, name=name, member_id=terms.to, kind=kind, terms=terms, **times)
        return self._saved(self.store[Schedule].insert(schedule), args.env, ScheduleAdded)

    @handles(commands.EDIT)
    async def edit(self, call: Call, args: commands.Edit) -> ScheduleView:
        if not args.changes and not args.unset:
            raise VivaError("USAGE", "nothing to change", "See `vivactl schedule edit --help`.")
        change = await self.prepare_edit(call, args, None)
        return call.commit(lambda: schedule_view(self.store, change()))

    async def prepare_edit(self, call: Call, args: commands.Edit, rule: OnRequest | None) -> Callable[[], Schedule]:
        """The change, for a transaction."""
        changes = args.changes
        before = self.store[Schedule].find(args.id)
        if isinstance(before.rule, OnRequest):
            _refuse_for_trigger(before, changes)
        unset = {"condition" if name == "if" else name.replace("-", "_") for name in args.unset}
        if unknown := unset - set(Terms.__struct_fields__):
            raise VivaError("USAGE", f"a schedule has no option {min(unknown)!r:.80}", "See `vivactl schedule show`.")
        unset |= {"repo", "no_repo"} if changes.keys() & {"repo", "no_repo"} else set()
        kept = {name: value for name, value in msgspec.to_builtins(before.terms).items() if name not in unset}
        given: NewSchedule = convert(kept | {"name": before.name} | changes, NewSchedule, "schedule.edit")
        terms, kind = await self.vetted(call, given)

        def change() -> Schedule:
            schedule, now = self.store[Schedule].find(before.id), time.time()
            # One `now` for the end of the old rule and the start of the new, so that no firing is in both or neither.
            with self.store.transaction(schedule.actor):
                self.schedules.fire_due(schedule, now)
            name = schedule.name if given.name == schedule.name else self.free(given.name)
            self.store[Schedule].update(schedule, name=name, member_id=terms.to, kind=kind, terms=terms)
            if changes.keys() & set(commands.TIMING):
                self._retime(schedule, given, now)
            elif rule:
                self.store[Schedule].update(schedule, rule=rule)
            return self._saved(schedule, self.passed_values.read(schedule.passed) | given.env, ScheduleEdited)

        return change

    @handles(commands.PREVIEW)
    def preview(self, call: Call, args: commands.Preview) -> commands.Times:
        return commands.Times(*preview_rule(**asdict(args)))

    @handles(commands.LIST)
    def list_(self, call: Call, args: commands.ScheduleFilter) -> list[ScheduleView]:
        project, workspace = scope_of(self.store, args.project, args.workspace, call.at_terminal)
        return [schedule_view(self.store, it, 1) for it in queries.listed(self.store, project, workspace, args.limit)]

    @handles(commands.SHOW)
    def show(self, call: Call, args: OneSchedule) -> ScheduleView:
        return schedule_view(self.store, self.store[Schedule].find(args.id))

    @handles(commands.HISTORY)
    def history(self, call: Call, args: commands.FiringFilter) -> list[FiringView]:
        id = self.current_or_removed(args.id) if args.id else None
        return [firing_view(self.store, each) for each in queries.history(self.store, id, args.limit)]

    @handles(commands.PAUSE)
    def pause(self, call: Call, args: OneSchedule) -> ScheduleView:
        schedule = self.store[Schedule].find(args.id)
        if schedule.status == "active":
            firing.pause(self.store, schedule, None)
            self.schedules.rearm(schedule.id)
        return schedule_view(self.store, schedule)

    @handles(commands.RESUME)
    def resume(self, call: Call, args: OneSchedule) -> ScheduleView:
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
            self.store.after_commit(self.queue.wake)
        return schedule_view(self.store, schedule)

    @handles(commands.RUN)
    async def run(self, call: Call, args: OneSchedule) -> FiringView:
        schedule = self.store[Schedule].find(args.id)
        return await self.fire_now(call, schedule, b"{}" if isinstance(schedule.rule, OnRequest) else None)

    async def fire_now(self, call: Call, schedule: Schedule, payload: bytes | None) -> FiringView:
        store, reason = self.store, english("the owner asked for it")
        fired = call.commit(lambda: self.schedules.fire(schedule, time.time(), False, reason, payload))
        await store.until(lambda: fired.stage != "checking")
        self.queue.admit()
        await store.until(lambda: not any(each.task_id == fired.task_id for each in self.queue.starting.values()))
        return firing_view(self.store, store[Firing].get(fired.id))

    @handles(commands.REMOVE)
    def remove(self, call: Call, args: OneSchedule) -> commands.ScheduleStatus:
        return self.delete(self.store[Schedule].find(args.id))

    def delete(self, schedule: Schedule) -> commands.ScheduleStatus:
        """In the open transaction."""
        self.schedules.skip_paused(schedule, time.time())
        self.store[Schedule].delete(schedule.id)
        self.store.journal.append(ScheduleRemoved.of(schedule))
        self.store.notices.clear(schedule.id)
        self.schedules.rearm(schedule.id)
        self.store.after_commit(partial(self.passed_values.drop, schedule.id))
        if isinstance(schedule.rule, OnRequest):
            self.store.after_commit(self.access.tidy_soon)
            self.store.after_commit(self.queue.wake)
        return commands.ScheduleStatus(schedule.id, schedule.name, "removed")

    async def vetted(self, call: Call, args: NamedTerms) -> tuple[Terms, Kind]:
        if used := [name for name in commands.NOT_SCHEDULED if getattr(args, name)]:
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

    def current_or_removed(self, reference: str) -> str:
        """A schedule's id. Its firings outlive it."""
        if not self.store[Schedule].matches(reference) and (removal := queries.removal_of(self.store, reference)):
            return removal.decode(ScheduleRemoved).id
        return self.store[Schedule].find(reference).id

    def free(self, name: str) -> str:
        if queries.by_name(self.store, check_name(name)):
            hint = "Edit or remove it, or choose another name."
            raise VivaError("CONFLICT", f"there is already a schedule {name!r}", hint)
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

    def _saved(self, schedule: Schedule, env: dict[str, str], event: type[ScheduleSaved]) -> Schedule:
        project = project_for(self.store, schedule.terms.repo, firing.project_of(self.store, schedule))
        self.store[Schedule].update(schedule, project_id=project and project.id)
        # A firing is rehearsed and rolled back, so that whatever would refuse it at night refuses now.
        with suppress(_Rehearsed), self.store.transaction():
            self.firings.queue_task(replace(schedule, passed=None), [])
            raise _Rehearsed
        self.store[Schedule].update(schedule, passed=self.passed_values.keep(schedule.id, schedule.terms.pass_env, env))
        self.store.journal.append(event.of(schedule, rule=schedule.rule.words()))
        self.store.after_commit(self.queue.wake)
        self.schedules.rearm(schedule.id)
        return schedule


def _refuse_for_trigger(trigger: Schedule, changes: dict[str, Any]) -> None:
    if changes.keys() & set(commands.TIMING):
        raise VivaError("USAGE", f"{trigger.name} is a trigger, and has no times", "Add a schedule beside it.")
    if changes.get("name", trigger.name) != trigger.name:
        raise VivaError("USAGE", "a trigger's name is its address", "Add one with the new name, and remove this one.")
