"""Where a request may run, and what keeps it from a given machine."""

import time
from pathlib import Path

from msgspec.structs import replace

from viva_supervisor.platform import Platform
from vivad.agents.members import Members, ResolvedMember, sandboxed
from vivad.model.errors import VivaError
from vivad.model.execution import Dispatch, RunSpec
from vivad.model.language import english
from vivad.model.memory import format_size
from vivad.model.record import local_time
from vivad.model.where import ANY, HERE
from vivad.model.work import Task
from vivad.policy.memory import MemoryGuard
from vivad.pool import queries
from vivad.pool.abilities import ability_of, why_unable
from vivad.pool.members import Membership
from vivad.pool.messages import Ability
from vivad.pool.opened_paths import OpenedPaths
from vivad.pool.unsent import has_global_hooks, unsent_in
from vivad.runs.queue import Queue
from vivad.store.repositories import repository_at
from vivad.store.store import Store
from vivad.system.component import component

_FRESH = 2.0  # seconds for which a look at this machine's CLIs and logins stands


def at(dispatch: Dispatch, machine: str | None) -> Dispatch:
    """As it would be if that machine had claimed it."""
    return replace(dispatch, spec=replace(dispatch.spec, machine=machine))


@component
class Placement:
    store: Store
    environ: dict[str, str]
    members: Members
    membership: Membership
    memory_guard: MemoryGuard
    opened_paths: OpenedPaths
    queue: Queue
    platform: Platform

    def __post_init__(self) -> None:
        self._own: dict[str, tuple[float, Ability | None]] = {}

    def settle(self, dispatch: Dispatch, assignee: ResolvedMember) -> RunSpec:
        """As it is accepted. Afterwards `on` is None or `here` for all that cannot leave this machine."""
        task, spec, pool = self.store[Task].get(dispatch.task_id), dispatch.spec, self.membership.pool
        asked = dispatch.options.on
        if (on := asked or self._default(task)) in (None, HERE):
            return spec
        absent = not pool.on or on not in (ANY, *pool.machines)
        tie = None if absent else self._tie(dispatch, task)
        if on == ANY and (self._uses_own(dispatch, task) or self._reads_other_worktrees(dispatch, task)):
            return spec.with_options(on=HERE)
        # What was not asked for this very run is only a wish.
        if (absent or tie) and (on == ANY or not asked or spec.automatic or (tie and spec.continues)):
            return spec.with_options(on=HERE)
        if absent:
            step = f"vivactl pool add {on}" if pool.on else "vivactl pool start"
            problem = f"{on} is not in the pool" if pool.on else "the pool is off"
            raise VivaError("NOT_FOUND", problem, f"Run `{step}`, or give --on here.")
        if tie:
            raise VivaError("INVALID", f"it cannot run on {on}: {tie}", "Give --on here.")
        self._require_able([on] if on != ANY else [HERE, *pool.machines], assignee)
        return spec.with_options(on=on)

    def target(self, dispatch: Dispatch) -> str:
        """A machine, `here` or `any`. A task stays where it was last worked on, until the owner names a machine."""
        if (on := dispatch.options.on or HERE) != ANY:
            return on
        last = queries.last_place(self.store, dispatch.task_id, dispatch.options.variant)
        if last in (None, HERE) or last not in self.membership.pool.machines:
            return HERE if last == HERE else ANY
        if self.opened_paths.lacking(last, dispatch.options):
            return HERE
        # A reader needs only the commits, which are here too.
        assignee, link = self.members.of(dispatch), self.membership.links.get(last)
        if not dispatch.writes and assignee and link and link.capacity and self._unable(last, assignee, True):
            return ANY
        return last

    def why_wait(self, dispatch: Dispatch) -> str | None:
        """On the machine that it names, which without a claim is this one."""
        if dispatch.options.on in (None, HERE):
            return None
        target, name = self.target(dispatch), dispatch.machine or HERE
        if target not in (ANY, name):
            return english(f"it is for {target}")
        assignee = self.members.of(dispatch)
        if assignee is None:  # Its launch says why.
            return None
        if name == HERE:
            return self._unable(HERE, assignee, target == HERE)
        cause = self.why_closed(name) or self._unable(name, assignee, target == name)
        return cause or self._lacks_paths(dispatch, name) or self._no_room(dispatch, name)

    def why_closed(self, name: str) -> str | None:
        if (link := self.membership.links.get(name)) is None:
            return english("it is not in the pool") if self.membership.pool.on else english("the pool is off")
        if link.line is None or link.capacity is None:
            return (
                english(f"it is out of reach since {local_time(link.since)}")
                if link.failure
                else english("it is being connected")
            )
        return english("it is leaving the pool") if name in self.membership.leaving else link.capacity.problem

    def free_slots(self, name: str) -> int:
        link = self.membership.links[name]
        open_ = link.capacity and not self.why_closed(name)
        return link.capacity.slots - len(self.queue.active_on(name)) if open_ and link.capacity else 0

    def _lacks_paths(self, dispatch: Dispatch, name: str) -> str | None:
        """A machine that the owner has named goes without them."""
        if dispatch.options.on != ANY:
            return None
        if (paths := self.opened_paths.lacking(name, dispatch.options)) is None:
            return english("it is being asked for the allowed paths")
        return english(f"it lacks the allowed path {path}") if (path := next(iter(paths), None)) else None

    def _no_room(self, dispatch: Dispatch, name: str) -> str | None:
        capacity, active = self.membership.links[name].capacity, self.queue.active_on(name)
        assert capacity
        if capacity.no_sandbox and sandboxed(self.store, dispatch.options):
            return english(f"no sandbox works there: {capacity.no_sandbox}")
        if len(active) >= capacity.slots:
            return english(f"no free slot (its max_running leaves {capacity.slots})")
        needed, room = self.memory_guard.expected(dispatch), capacity.memory
        if active and needed and needed > (room := room - sum(map(self.memory_guard.expected, active))):
            return english(
                f"waiting for memory: it may take {format_size(needed)}, and {format_size(room)} can be spared"
            )
        return None

    def _unable(self, name: str, assignee: ResolvedMember, named: bool) -> str | None:
        engine = assignee.engine
        if name != HERE:
            capacity = link.capacity if (link := self.membership.links.get(name)) else None
            return why_unable(capacity.engines.get(engine.id), engine, named) if capacity else None
        if self._own.get(engine.id, (0.0, None))[0] < time.monotonic():
            ability = ability_of(assignee.worker, engine, self.environ, self.platform)
            self._own[engine.id] = time.monotonic() + _FRESH, ability
        return why_unable(self._own[engine.id][1], engine, named)

    def _require_able(self, names: list[str], assignee: ResolvedMember) -> None:
        """Only what is known counts: a machine that has not answered yet may be able."""
        causes = {name: self._unable(name, assignee, len(names) == 1) for name in names}
        if all(causes.values()):
            said = "; ".join(f"{name}: {cause}" for name, cause in causes.items())
            hint = "Each machine uses its own CLIs, engines and logins. See `vivactl pool status`."
            raise VivaError("UNAVAILABLE", f"{assignee.member.name} cannot run there ({said})", hint)

    def _default(self, task: Task) -> str | None:
        if queries.has_left(self.store, task.id):
            return ANY
        repository = repository_at(self.store, task.repositories[0]) if task.repositories else None
        on = repository.on if repository else None
        return ANY if on not in (None, HERE) and self.queue.runs.latest(task.id) else on  # which keeps it here

    def _uses_own(self, dispatch: Dispatch, task: Task) -> bool:
        """Variables, sockets and global hooks are each machine's own, so only the owner may choose another for them."""
        known = [found for path in task.repositories if (found := repository_at(self.store, path))]
        opened = any(each.pass_env or each.setup_env or each.allow_socket for each in known)
        hooked = dispatch.mode == "write" and task.repositories and has_global_hooks()
        return bool(opened or hooked or dispatch.options.pass_env or dispatch.options.allow_socket)

    def _reads_other_worktrees(self, dispatch: Dispatch, task: Task) -> bool:
        """Those of earlier tasks that it neither starts from nor enters."""
        earlier = [self.store[Task].find_id(id) for id in dispatch.options.after]
        places = [path for each in earlier if each and each.has_worktree for path in each.repositories]
        several = not task.has_worktree and len(places) > len(set(places))
        return several or not set(places).issubset(task.repositories)

    def _tie(self, dispatch: Dispatch, task: Task) -> str | None:
        """What only this machine has."""
        if dispatch.options.interactive or dispatch.spec.imported:
            return "a terminal or an imported session is this machine's own"
        for path in task.repositories:
            if (repository := repository_at(self.store, path)) and repository.sibling:
                return f"{path} needs folders beside it, which are not sent"
            if kind := unsent_in(Path(path), dispatch.mode == "write"):
                return f"{path} has {kind}, which are not sent"
        return None
