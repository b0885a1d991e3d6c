"""Changing what a run is engaged in."""

import asyncio
from typing import Annotated, Any

from msgspec.structs import asdict, replace

from vivad.api.call import Call
from vivad.api.command import command
from vivad.knowledge.authoring import project_named
from vivad.knowledge.engagement import engagement_of
from vivad.knowledge.entry import Tag
from vivad.knowledge.reach import record_offers
from vivad.knowledge.recall import Recall
from vivad.knowledge.views import listed
from vivad.knowledge.visibility import tag
from vivad.model.errors import VivaError
from vivad.model.execution import Execution
from vivad.model.options import Arguments, about
from vivad.model.work import Task
from vivad.protocol.events import EngagementChanged
from vivad.runs.runs import Runs
from vivad.store.store import Store
from vivad.system.component import component

MOST_CHANGES = 50  # in one run: each writes its skills anew
_turn = asyncio.Lock()  # two changes at once would write the same folders


class Change(Arguments):
    domain: Annotated[Tag | None, about("The field of work. Empty clears it; left out, it stays.")] = None
    project: Annotated[str | None, about("The project in hand. It shows nothing that the task could not see.")] = None
    counterpart: Annotated[Tag | None, about("Whom the work is for.")] = None
    activity: Annotated[Tag | None, about("What sort of work it is.")] = None
    execution: str | None = None


@component
class EngageHandlers:
    store: Store
    recall: Recall
    runs: Runs

    @command("engage", needs="anyone", changes=True, owners_options=frozenset({"execution"}))
    async def engage(self, call: Call, args: Change) -> dict[str, Any]:
        """Change what this run is engaged in, and get the knowledge and skills that fit it now."""
        run = self._running(call, args.execution)
        given = {name: getattr(args, name) for name in ("domain", "counterpart", "activity")}
        changes = {name: tag(value) for name, value in given.items() if value is not None}
        if args.project is not None:
            changes["project_id"] = project_named(call, args.project or None)
        async with _turn:
            engagement = replace(engagement_of(self.store, run), **changes)
            made = "SELECT count(*) FROM events WHERE task_id = ? AND +type = ? AND execution_id = ?"
            if self.store.value(made, run.task_id, EngagementChanged.type(), run.id) >= MOST_CHANGES:
                hint = "Use `vivactl knowledge search` instead."
                raise VivaError("TOO_LARGE", f"a run may change its engagement {MOST_CHANGES} times at most", hint)
            recalled = await self.recall.recall(run, self.store[Task].get(run.task_id), engagement)
            folders = await self.recall.mount(run, recalled.skills)

            def record() -> dict[str, Any]:
                self.store.journal.append(EngagementChanged.of(engagement), run)
                self.runs.update(run, offered=list(dict.fromkeys(run.offered + recalled.ids)))
                record_offers(self.store, run, recalled.ids, "engage")
                skills = zip(recalled.skills, folders, strict=True)
                return asdict(engagement) | {
                    "execution_id": run.id,
                    "knowledge": listed(call, recalled.entries, "engage"),
                    "skills": [{"id": skill.id, "name": skill.name, "path": str(folder)} for skill, folder in skills],
                }

            return call.commit(record)

    def _running(self, call: Call, reference: str | None) -> Execution:
        if not call.caller and reference is None:
            hint = "Name a running one with --execution, or start one with `vivactl run --domain`."
            raise VivaError("USAGE", "engagement belongs to a run", hint)
        run = call.caller or call.execution(reference or "")
        if run.status != "running":
            raise VivaError(
                "CONFLICT", f"execution {run.id} is {run.status}", "Engagement lasts only as long as its run."
            )
        return self.runs.current(run)
