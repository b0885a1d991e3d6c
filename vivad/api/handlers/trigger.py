"""Triggers. Each is a schedule, so all but the way in is left to the schedules' handlers."""

import time
from collections.abc import Callable

from msgspec.structs import replace

from vivad.api.call import Call
from vivad.api.command import handles
from vivad.api.gate import convert
from vivad.api.handlers.schedule import ScheduleHandlers
from vivad.api.trigger_access import TriggerAccess
from vivad.model.errors import VivaError
from vivad.model.trigger import OnRequest, on_request
from vivad.protocol import trigger as commands
from vivad.protocol.command import reply_from
from vivad.protocol.events import TriggerSecretMade
from vivad.protocol.schedule import Edit, FiringView, OneSchedule, ScheduleStatus
from vivad.protocol.trigger import FILTERS, NewTrigger, OneTrigger, Receipt, TriggerView
from vivad.schedule import queries
from vivad.schedule.records import Schedule
from vivad.schedule.requests import TriggerRequests
from vivad.schedule.views import firing_view, schedule_view
from vivad.store.store import Store
from vivad.store.table import only
from vivad.system.component import component

MAX_TRIGGERS = 200


@component
class TriggerHandlers:
    store: Store
    access: TriggerAccess
    requests: TriggerRequests
    schedules: ScheduleHandlers

    @handles(commands.ADD)
    async def add(self, call: Call, args: NewTrigger) -> TriggerView:
        if "/" in args.name or args.name in (".", ".."):
            raise VivaError("INVALID", f"{args.name[:80]!r} cannot be part of an address", "Use a name with no slash.")
        if len(queries.triggers(self.store, MAX_TRIGGERS)) >= MAX_TRIGGERS:
            raise VivaError("TOO_LARGE", f"there are {MAX_TRIGGERS} triggers", "Remove some.")
        rule = on_request(args.event, args.where)
        terms, kind = await self.schedules.vetted(call, args)
        self.schedules.free(args.name)
        if (port := self.access.port_in_use()) and args.port not in (None, port):
            hint = f"Leave --port out, or move them all: `vivactl trigger port {args.port}`."
            raise VivaError("CONFLICT", f"triggers share one port, which is {port}", hint)
        async with self.access.listening(args.port):
            return self._with_new_secret(call, lambda: self.schedules.insert(args, terms, kind, rule, time.time()))

    @handles(commands.SECRET)
    async def secret(self, call: Call, args: OneTrigger) -> TriggerView:
        self._find(args.id)
        async with self.access.listening(None):
            return self._with_new_secret(call, lambda: self._find(args.id))

    @handles(commands.PORT)
    async def port(self, call: Call, args: commands.NewPort) -> list[TriggerView]:
        async with self.access.listening(args.port):
            pass
        return call.commit(lambda: [self._view(each) for each in queries.triggers(self.store, MAX_TRIGGERS)])

    @handles(commands.EDIT)
    async def edit(self, call: Call, args: Edit) -> TriggerView:
        trigger = self._find(args.id)
        assert isinstance(trigger.rule, OnRequest)
        filters = {name: getattr(trigger.rule, name) for name in FILTERS if name not in args.unset}
        filters |= {name: args.changes[name] for name in FILTERS if name in args.changes}
        given: NewTrigger = convert(filters | {"name": "", "text": "", "to": ""}, NewTrigger, "trigger.edit")
        rule = on_request(given.event, given.where, trigger.rule.zone)
        if not args.changes and not args.unset:
            raise VivaError("USAGE", "nothing to change", "See `vivactl trigger edit --help`.")
        changes = {name: value for name, value in args.changes.items() if name not in FILTERS}
        rest = Edit(trigger.id, changes, [name for name in args.unset if name not in FILTERS])
        change = await self.schedules.prepare_edit(call, rest, rule)
        return call.commit(lambda: self._view(change()))

    @handles(commands.LIST)
    def list_(self, call: Call, args: commands.Some) -> list[TriggerView]:
        return [self._view(each) for each in queries.triggers(self.store, args.limit)]

    @handles(commands.SHOW)
    def show(self, call: Call, args: OneTrigger) -> TriggerView:
        return self._view(self._find(args.id))

    @handles(commands.HISTORY)
    def history(self, call: Call, args: commands.History) -> list[FiringView]:
        if args.id:
            ids = [self.schedules.current_or_removed(args.id)]
        else:
            ids = [each.id for each in queries.triggers(self.store, MAX_TRIGGERS)]
        firings = [firing for id in ids for firing in queries.history(self.store, id, args.limit)]
        newest = sorted(firings, key=lambda firing: firing.at, reverse=True)[: args.limit]
        return [firing_view(self.store, firing) for firing in newest]

    @handles(commands.PAUSE)
    def pause(self, call: Call, args: OneTrigger) -> TriggerView:
        self.schedules.pause(call, OneSchedule(self._find(args.id).id))
        return self._view(self._find(args.id))

    @handles(commands.RESUME)
    def resume(self, call: Call, args: OneTrigger) -> TriggerView:
        self.schedules.resume(call, OneSchedule(self._find(args.id).id))
        return self._view(self._find(args.id))

    @handles(commands.RUN)
    async def run(self, call: Call, args: commands.Trial) -> FiringView:
        return await self.schedules.fire_now(call, self._find(args.id), args.payload.encode())

    @handles(commands.REMOVE)
    async def remove(self, call: Call, args: OneTrigger) -> ScheduleStatus:
        removed = call.commit(lambda: self.schedules.delete(self._find(args.id)))
        await self.access.tidy()
        return removed

    @handles(commands.PRESENT)
    async def present(self, call: Call, args: commands.Presented) -> Receipt:
        """A repeat writes nothing, and counts against no limit: whoever saw a signed request can send one."""
        if not (trigger := queries.trigger_named(self.store, args.name)):
            raise VivaError("NOT_FOUND", f"there is no trigger {args.name[:80]!r}", "See `vivactl trigger list`.")
        request = replace(args, payload=self.access.without_secrets(args.payload))
        if earlier := self.requests.earlier(trigger, request):
            return Receipt("repeated", earlier.id)
        return call.commit(lambda: self.requests.take(trigger, request))

    def _with_new_secret(self, call: Call, find: Callable[[], Schedule]) -> TriggerView:
        made = []

        def change() -> TriggerView:  # What this returns is stored, for a repeat of the request.
            trigger = find()
            self.store.journal.append(TriggerSecretMade.of(trigger))
            made.append(self.access.renew(trigger.name))
            return self._view(trigger)

        return replace(call.commit(change), secret=made[0])

    def _find(self, reference: str) -> Schedule:
        found = [each for each in self.store[Schedule].matches(reference) if isinstance(each.rule, OnRequest)]
        return only(found, "trigger", reference, "See `vivactl trigger list`.")

    def _view(self, trigger: Schedule) -> TriggerView:
        obstacle = self.access.obstacle(trigger.name)
        return reply_from(
            TriggerView,
            schedule_view(self.store, trigger),
            url=self.access.url(trigger.name),
            has_secret=self.access.has_secret(trigger.name),
            problem=obstacle and obstacle.problem,
            hint=obstacle and obstacle.hint,
        )
