"""The commands that ask for a run."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from vivad.api.call import Call
from vivad.api.command import handles
from vivad.api.gate import convert, refuse_owners_options
from vivad.api.requests import RunRequests
from vivad.api.vetting import Vetted, Vetting, find_repositories
from vivad.followup.continuation import Continuations
from vivad.git.discovery import discover
from vivad.knowledge.queries import find_session
from vivad.knowledge.resuming import require_resumable
from vivad.model.errors import VivaError
from vivad.model.execution import Dispatch, Execution
from vivad.model.grant import forbidden
from vivad.model.language import english
from vivad.model.options import (
    OWNERS_OPTIONS,
    RunArguments,
)
from vivad.model.team import Member
from vivad.policy.agents_only import AgentsOnly
from vivad.protocol.command import reply_from
from vivad.protocol.run import BATCH, CONTINUE, DISPATCH, RUN, Batch, Continuation, Started, TaskDispatch
from vivad.protocol.session import RESUME, Resuming
from vivad.runs.intake import kind_for
from vivad.sandbox.spec import Sandboxes
from vivad.store.repositories import repository_at
from vivad.system.component import component
from vivad.terminals.interactive import Interactive

_LISTS = ("repo", "attach", "after", "allow", "allow_read", "allow_write", "allow_socket", "allow_host", "pass_env")


@component
class RunHandlers:
    agents_only: AgentsOnly
    continuations: Continuations
    interactive: Interactive
    requests: RunRequests
    sandboxes: Sandboxes
    vetting: Vetting

    @handles(RUN)
    async def run(self, call: Call, args: RunArguments) -> Started:
        if call.confined_only and not _names_registered(call, args):
            hint = english("Register it in a terminal, with `vivactl repo add`.")
            raise forbidden(english(f"{call.actor.id} may only name a registered repository"), hint)
        vetted = await self.vetting.vet(call, args)
        repositories = await find_repositories(call, args.repo, args.no_repo)
        return await self.requests.start_one(call, lambda: self._new_run(call, args, vetted, repositories))

    @handles(BATCH)
    async def run_batch(self, call: Call, args: Batch) -> list[Started]:
        if args.lines and len(args.lines) != len(args.runs):
            raise VivaError("INVALID", "`lines` must have one number for each run", "Nothing was queued. Leave it out.")
        found: dict[object, list[Path]] = {}
        ready = []
        for line, fields in zip(args.lines or range(1, len(args.runs) + 1), args.runs, strict=True):
            with _line(line):
                given = _over_defaults(fields, args.defaults)
                refuse_owners_options(call, OWNERS_OPTIONS, given)
                each: RunArguments = convert(given, RunArguments, "run")
                if (place := (*each.repo, each.no_repo)) not in found:
                    found[place] = await find_repositories(call, each.repo, each.no_repo)
                ready.append((line, each, await self.vetting.vet(call, each), found[place]))

        def queue_all() -> list[Dispatch]:
            dispatches = []
            for line, each, vetted, repositories in ready:
                with _line(line):
                    dispatches.append(self._new_run(call, each, vetted, repositories))
            return dispatches

        return await self.requests.start(call, queue_all)

    @handles(DISPATCH)
    async def dispatch(self, call: Call, args: TaskDispatch) -> Started:
        vetted = await self.vetting.vet(call, args)
        return await self.requests.start_one(call, lambda: self.requests.queue_run(call, call.task(args.task), vetted))

    @handles(CONTINUE)
    async def continue_(self, call: Call, args: Continuation) -> Started:
        return await self.go_on(call, args)

    async def go_on(self, call: Call, args: Continuation) -> Started:
        earlier = call.execution(args.id)
        if call.subject(args.id).id != earlier.id:
            earlier = self.continuations.meant_by_task(earlier)
        self.agents_only.admit_steering(call.request, earlier, args.text)
        in_terminal = earlier.options.interactive and earlier.status == "running"
        if call.confined_only and (in_terminal or earlier.options.no_sandbox):
            hint = english(f"Use `vivactl continue {earlier.id}` in a terminal.")
            raise forbidden(english(f"{call.actor.id} may not steer a run that is unconfined or in a terminal"), hint)
        if in_terminal and args.text and not (args.now or args.fresh or call.run):
            await self.interactive.type_in(earlier, args.text)
            return call.commit(lambda: self._typed(earlier))
        await self.sandboxes.require(earlier.options)
        options = replace(earlier.options, interactive=args.interactive or (in_terminal and not call.run))
        options.on = args.on or options.on
        return await self.requests.start_one(
            call, lambda: self.continuations.steer(earlier, call.request, args.text, options, args.now, args.fresh)
        )

    @handles(RESUME)
    async def resume(self, call: Call, args: Resuming) -> Started:
        session = find_session(call.store, None, args.id)
        if session.execution_id:
            hint = f"Use `vivactl continue {session.execution_id}`."
            raise VivaError("INVALID", f"session {session.id} is a run's, and was not imported", hint)
        assignee = self.vetting.members.resolve(call.store[Member].get(session.member_id))
        worked_in = await asyncio.to_thread(require_resumable, session, assignee)
        text = args.text or f"Go on with: {session.title}"
        new = reply_from(RunArguments, args, to=session.member_id, text=text)
        if not (new.repo or new.no_repo):
            new.repo = [str(worked_in)] if worked_in and await discover(worked_in) else []
            new.no_repo = not new.repo
        vetted = await self.vetting.vet(call, new)
        vetted.imported = session.id
        repositories = await find_repositories(call, new.repo, new.no_repo)
        return await self.requests.start_one(call, lambda: self._new_run(call, new, vetted, repositories))

    def _typed(self, execution: Execution) -> Started:
        self.interactive.count_as_answered(execution)
        return Started(execution.task_id, execution.id, None, note=english("It was typed into its terminal."))

    def _new_run(self, call: Call, args: RunArguments, vetted: Vetted, repositories: list[Path]) -> Dispatch:
        kind = kind_for(vetted.assignee, vetted.options, args.kind)
        return self.requests.queue_run(
            call, self.requests.new_task(call, args.text, kind, repositories, args.project, vetted.origin), vetted
        )


def _names_registered(call: Call, args: RunArguments) -> bool:
    """Any other folder with a `.git`, such as a store of passwords, could be read by naming it."""
    return all(repository_at(call.store, each) for each in args.repo) if args.repo else args.no_repo


def _over_defaults(fields: dict[str, Any], defaults: dict[str, Any]) -> dict[str, Any]:
    """A line may spell an option as the flag does, and its choice of place overrides the flags'."""
    own = {name.replace("-", "_"): value for name, value in fields.items()}
    for name, value in own.items():
        if name in _LISTS and isinstance(value, str):
            own[name] = value.split(",") if name == "allow" else [value]
    placed = own.get("repo") or own.get("no_repo")
    return {name: value for name, value in defaults.items() if not (placed and name in ("repo", "no_repo"))} | own


@contextmanager
def _line(number: int) -> Iterator[None]:
    try:
        yield
    except VivaError as error:
        raise VivaError(error.code, f"line {number}: {error.message}", f"Nothing was queued. {error.hint}") from None
