"""Changing what a run is engaged in."""

import asyncio

from msgspec.structs import asdict, replace

from vivad.api.call import Call
from vivad.api.command import handles
from vivad.api.knowledge import listed, project_named
from vivad.knowledge import queries
from vivad.knowledge.engagement import engagements
from vivad.knowledge.recall import Recall
from vivad.knowledge.visibility import tag
from vivad.model.errors import VivaError
from vivad.model.execution import Execution
from vivad.model.work import Task
from vivad.protocol import engage as protocol
from vivad.protocol.events import EngagementChanged
from vivad.runs.runs import Runs
from vivad.store.store import Store
from vivad.system.component import component

MOST_CHANGES = 50  # in one run: each writes its skills anew
_turn = asyncio.Lock()  # two changes at once would write the same folders


@component
class EngageHandlers:
    store: Store
    recall: Recall
    runs: Runs

    @handles(protocol.ENGAGE)
    async def engage(self, call: Call, args: protocol.Change) -> protocol.Engaged:
        run = self._running(call, args.execution)
        given = {name: getattr(args, name) for name in ("domain", "counterpart", "activity")}
        changes = {name: tag(value) for name, value in given.items() if value is not None}
        if args.project is not None:
            changes["project_id"] = project_named(call, args.project or None)
        async with _turn:
            earlier = engagements(self.store, run)
            if len(earlier) > MOST_CHANGES:
                hint = "Use `vivactl knowledge search` instead."
                raise VivaError("TOO_LARGE", f"a run may change its engagement {MOST_CHANGES} times at most", hint)
            engagement = replace(earlier[-1], **changes)
            recalled = await self.recall.recall(run, self.store[Task].get(run.task_id), engagement)
            folders = await self.recall.mount(run, recalled.skills)

            def record() -> protocol.Engaged:
                self.store.journal.append(EngagementChanged.of(engagement), run)
                self.runs.update(run, offered=list(dict.fromkeys(run.offered + recalled.ids)))
                queries.record_offers(self.store, run, recalled.ids, "engage")
                mounted = zip(recalled.skills, folders, strict=True)
                skills = [protocol.Mounted(skill.id, skill.name, str(folder)) for skill, folder in mounted]
                return protocol.Engaged(run.id, listed(call, recalled.entries, "engage"), skills, **asdict(engagement))

            return call.commit(record)

    def _running(self, call: Call, reference: str | None) -> Execution:
        if not call.run and reference is None:
            hint = "Name a running one with --execution, or start one with `vivactl run --domain`."
            raise VivaError("USAGE", "engagement belongs to a run", hint)
        run = call.run or call.execution(reference or "")
        if run.status != "running":
            raise VivaError(
                "CONFLICT", f"execution {run.id} is {run.status}", "Engagement lasts only as long as its run."
            )
        return self.runs.current(run)
