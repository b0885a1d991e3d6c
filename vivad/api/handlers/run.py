"""The commands that ask for a run."""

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
from vivad.model.errors import VivaError
from vivad.model.execution import Dispatch
from vivad.model.options import (
    OWNERS_OPTIONS,
    RunArguments,
)
from vivad.protocol.run import BATCH, CONTINUE, DISPATCH, RUN, Batch, Continuation, Started, TaskDispatch
from vivad.runs.intake import kind_for
from vivad.sandbox.spec import Sandboxes
from vivad.system.component import component

_LISTS = ("repo", "after", "allow", "allow_read", "allow_write", "allow_socket", "allow_host", "pass_env")


@component
class RunHandlers:
    continuations: Continuations
    requests: RunRequests
    sandboxes: Sandboxes
    vetting: Vetting

    @handles(RUN)
    async def run(self, call: Call, args: RunArguments) -> Started:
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
        earlier = call.execution(args.id)
        if call.subject(args.id).id != earlier.id:
            earlier = self.continuations.meant_by_task(earlier)
        await self.sandboxes.require(earlier.options)
        options = replace(earlier.options, interactive=args.interactive)
        return await self.requests.start_one(
            call, lambda: self.continuations.queue_next(earlier, call.request, args.text, options)
        )

    def _new_run(self, call: Call, args: RunArguments, vetted: Vetted, repositories: list[Path]) -> Dispatch:
        kind = kind_for(vetted.assignee, vetted.options, args.kind)
        return self.requests.queue_run(
            call, self.requests.new_task(call, args.text, kind, repositories, args.project, vetted.origin), vetted
        )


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
