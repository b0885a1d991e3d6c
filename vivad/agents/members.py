"""A member, with the role, engine and worker that the catalog gives it now."""

import asyncio
from dataclasses import dataclass

from vivad.agents.catalog.files import Catalogs
from vivad.agents.catalog.records import Engine, Role, Worker
from vivad.agents.prices import Tariff
from vivad.agents.tariffs import Tariffs
from vivad.agents.workers.invocation import check
from vivad.model.errors import VivaError
from vivad.model.execution import Dispatch, EngineUsed, Execution
from vivad.model.language import english
from vivad.model.options import RunOptions
from vivad.model.settings import SANDBOX
from vivad.model.team import Member, Mode
from vivad.store.store import Store
from vivad.system.component import component


@dataclass(frozen=True)
class ResolvedMember:
    member: Member
    role: Role
    engine: Engine
    worker: Worker
    tariff: Tariff


def session_to_resume(earlier: Execution, assignee: ResolvedMember) -> str | None:
    """None if the member now thinks with another engine, or the session is full, or an import left it behind."""
    engine, worker = EngineUsed(assignee.engine.id, assignee.engine.model), assignee.worker
    same = earlier.tool == worker.name and earlier.engine == engine and worker.resumes
    has_room = earlier.failure_reason != "context_full"
    return earlier.session_id if same and has_room and earlier.handle and earlier.handle.boot else None


def sandboxed(store: Store, options: RunOptions) -> bool:
    return store.settings[SANDBOX] and not options.no_sandbox


@component
class Members:
    """The queue asks of every dispatch at each pass who would run it, so the answer is kept."""

    store: Store
    environ: dict[str, str]
    catalogs: Catalogs
    tariffs: Tariffs

    def __post_init__(self) -> None:
        self._known: dict[str, ResolvedMember | None] = {}  # for one turn of the loop

    def of(self, dispatch: Dispatch | Execution) -> ResolvedMember | None:
        """None if the catalog no longer fits the member, which the launch will report."""
        member_id = dispatch.member_id
        if member_id not in self._known:
            if not self._known:
                asyncio.get_running_loop().call_soon(self._known.clear)
            try:
                self._known[member_id] = self.resolve(self.store[Member].get(member_id))
            except VivaError:
                self._known[member_id] = None
        return self._known[member_id]

    def resolve(self, member: Member) -> ResolvedMember:
        if member.retired_at:
            hint = english(f"Choose another member, or `vivactl member retire {member.name} --undo`.")
            raise VivaError("CONFLICT", english(f"{member.name} has retired"), hint)
        catalog = self.catalogs.current()
        try:
            role, engine = catalog.role(member.role), catalog.engine(member.engine)
            worker = catalog.worker(engine.tool)
        except VivaError as error:
            # What is missing is most likely in a file that could not be read.
            raise self.catalogs.problem or error from None
        if member.tools and worker.name not in member.tools:
            raise VivaError(
                "UNAVAILABLE",
                f"{member.name} may use only {', '.join(member.tools)}, but engine {engine.id} runs on {worker.name}",
                f"Change one of them with `vivactl member set {member.name}`.",
            )
        return ResolvedMember(member, role, engine, worker, self.tariffs.of(engine, worker))

    def check_fit(self, assignee: ResolvedMember, mode: Mode, options: RunOptions, here: bool = True) -> None:
        """Refuse a run that the role does not allow, or that the tool cannot do `here`. Nothing is substituted."""
        if mode not in assignee.role.allowed_modes:
            raise VivaError(
                "FORBIDDEN",
                english(f"{assignee.member.name} has the role {assignee.role.id}, which does not allow {mode} mode"),
                english(f"Use --mode {assignee.role.default_mode}, or another member."),
            )
        if here:
            check(assignee.worker, assignee.engine, mode, sandboxed(self.store, options), self.environ)
