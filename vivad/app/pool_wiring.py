"""Builds the pool's two sides, each at its first use, and adds their steps after those of the wiring."""

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

from vivad.agents.members import Members, ResolvedMember
from vivad.channels.channels import Channels
from vivad.model.execution import Dispatch, RunSpec
from vivad.model.home import Home
from vivad.model.where import HERE
from vivad.policy.holds import Holds
from vivad.policy.memory import MemoryGuard
from vivad.protocol.setup import Finding
from vivad.runner.local import LocalRunner
from vivad.runner.runner import Runner
from vivad.runs.logins import Logins
from vivad.runs.output_monitor import OutputMonitor
from vivad.runs.queue import Queue
from vivad.runs.secrets import RunSecrets
from vivad.runs.steps import Steps
from vivad.runs.watchdog import Watchdog
from vivad.store.store import Store
from vivad.system.background import Background
from vivad.system.component import component
from vivad.worktrees.setup import WorktreeSetup

if TYPE_CHECKING:
    from vivad.pool.first import FirstMachine
    from vivad.pool.guest.guests import Guests


@component
class PoolWiring:
    store: Store
    home: Home
    environ: dict[str, str]
    background: Background
    steps: Steps
    channels: Channels
    holds: Holds
    local: LocalRunner
    logins: Logins
    members: Members
    memory_guard: MemoryGuard
    output_monitor: OutputMonitor
    queue: Queue
    run_secrets: RunSecrets
    setup: WorktreeSetup
    watchdog: Watchdog

    def __post_init__(self) -> None:
        self._first: FirstMachine | None = None
        self._guests: Guests | None = None

    def take_up(self) -> None:
        if self.home.pool.exists():
            self.first().membership.take_up()
        if self.home.guests.exists():
            self.guests().take_up()

    def place(self, dispatch: Dispatch, assignee: ResolvedMember) -> RunSpec:
        if self._first or dispatch.options.on not in (None, HERE):
            return self.first().offers.placement.settle(dispatch, assignee)
        return dispatch.spec

    def is_joined(self) -> bool:
        """Whether this machine takes runs from another's pool."""
        if not self._guests:
            return False
        from vivad.pool.files import JOINED

        return (self.home.guests / JOINED).exists()

    def findings(self) -> Iterator[Finding]:
        return self._first.findings() if self._first else iter(())

    def runner(self, machine: str) -> Runner:
        from vivad.pool.orders import Orders
        from vivad.pool.runner import PoolRunner

        first, orders = self.first(), Orders(self.store, self.home, self.local.sandboxes.fences)
        shared = self.output_monitor, first.runs, self.watchdog, first.checks
        return PoolRunner(self.store, self.local, first.membership, orders, *shared, machine)

    def first(self) -> "FirstMachine":
        if self._first:
            return self._first
        from vivad.pool.differences import brief_on_machine
        from vivad.pool.first import FirstMachine
        from vivad.pool.members import Membership
        from vivad.pool.offers import Offers
        from vivad.pool.opened_paths import OpenedPaths
        from vivad.pool.placement import Placement
        from vivad.pool.runner import conclude

        store, home, environ, queue, steps = self.store, self.home, self.environ, self.queue, self.steps
        channels, members, runs, sandboxes = self.channels, self.members, queue.runs, self.local.sandboxes
        membership = Membership(store, home, self.background, channels, sandboxes.fences.proxy, runs)
        paths, platform = OpenedPaths(self.background, membership, queue), sandboxes.platform
        placement = Placement(store, environ, members, membership, self.memory_guard, paths, queue, platform)
        offers = Offers(store, queue.alarms, channels, members, membership, self.memory_guard, placement, queue)
        parts = members.catalogs, channels, membership, offers, queue, runs, self.watchdog
        first = self._first = FirstMachine(store, home, environ, *parts, {}, platform)
        steps.admit.append(placement.why_wait)
        steps.passed.append(offers.review)
        steps.explain.append(offers.explain)
        steps.dropped.append(lambda dispatch, _: store.after_commit(partial(membership.abandon, dispatch.id)))
        steps.prepare.append(partial(brief_on_machine, home))
        steps.watch.append(first.watch)
        steps.concluded.append(partial(conclude, store))
        membership.changed.append(first.hear)
        sandboxes.fences.proxy.on_allow.append(first.allow)
        self.holds.digests_on = first.login_digests
        store.settings.on_change.append(first.pass_on_limits)
        store.journal.on_append.append(first.follow_removal)
        return first

    def guests(self) -> "Guests":
        if self._guests:
            return self._guests
        from vivad.pool.guest.copies import Copies
        from vivad.pool.guest.guests import Guests
        from vivad.pool.guest.lives import Lives
        from vivad.pool.guest.presence import Presence

        store, home, environ, background, queue = self.store, self.home, self.environ, self.background, self.queue
        sandboxes, memory_watch = self.local.sandboxes, self.memory_guard.memory_watch
        copies = Copies(store, home, environ, sandboxes.passed_values, self.setup)
        parts = self.members.catalogs, copies, self.logins, memory_watch, queue, self.run_secrets, self.local
        lives = Lives(store, background, *parts)
        presence = Presence(store, home, environ, background, self.channels, lives, queue, sandboxes)
        self._guests = Guests(store, home, background, copies, lives, presence, sandboxes)
        self.steps.passed.append(presence.note_slots)
        return self._guests
