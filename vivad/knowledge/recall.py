"""What a run is given: its member's principles, the entries that fit its task, and its skills."""

import asyncio
import shutil
import sqlite3
from itertools import zip_longest
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from vivad.knowledge import queries
from vivad.knowledge.briefing import line_for, list_for, sections_for
from vivad.knowledge.curation import record_use
from vivad.knowledge.engagement import at_launch
from vivad.knowledge.private_text import PrivateTextFilter
from vivad.knowledge.records import KnowledgeEntry
from vivad.knowledge.skill_folder import write_skill
from vivad.knowledge.skill_set import FORGOTTEN, weights
from vivad.knowledge.visibility import Engagement, Visibility
from vivad.model.execution import Execution
from vivad.model.settings import RECALL_BUDGET
from vivad.model.work import Task
from vivad.protocol.knowledge import Selection
from vivad.runs.brief import earlier_runs
from vivad.runs.plan import Plan
from vivad.runs.run import Run
from vivad.store.store import Store
from vivad.system.component import component

MOST_RECALLED = 20
MOST_RECENT = 5  # entries that share no word with the task: how the owner likes commits never does
WHOLE = 8000  # characters for whole entries, or a third of a larger budget. Titles get the rest
MOST_SKILLS = 40
MOST_FOUND_SKILLS = 3  # outside the member's set


class Recalled(Struct):
    principles: list[KnowledgeEntry] = []
    entries: list[KnowledgeEntry] = []
    skills: list[KnowledgeEntry] = []
    others: str | None = None  # the list of the other entries' titles

    @property
    def ids(self) -> list[str]:
        return [entry.id for entry in (*self.principles, *self.entries, *self.skills)]


@component
class Recall:
    store: Store

    async def recall(self, run: Execution, task: Task, engagement: Engagement) -> Recalled:
        # Without a project, "" leaves out the skills that are tied to one.
        viewer = Visibility(run, replace(engagement, project_id=engagement.project_id or run.project_id or ""))
        topics = (engagement.domain, engagement.counterpart, engagement.activity, run.options.prompt, task.intent)
        words = " ".join(filter(None, topics))
        found = await queries.search_entries(self.store, viewer, words, MOST_RECALLED, Selection())
        entries = {entry.id: entry for entry in (*found, *self._recent(viewer)) if entry.kind != "skill"}
        titles = {entry.id: entry.title for entry in entries.values()} | self._titles(viewer)
        budget = self.store.settings[RECALL_BUDGET]
        spare = budget - len(list_for(list(titles.items())[MOST_RECALLED:], budget) or "")
        whole = _within(max(budget // 3, min(spare, WHOLE)), list(entries.values())[:MOST_RECALLED])
        for entry in whole:
            budget -= len(line_for(entry)) + 2
            del titles[entry.id]
        return Recalled(
            queries.principles(self.store, Visibility(run), run.member_id),
            whole,
            self._skills(viewer, run, [entry for entry in found if entry.name]),
            list_for(list(titles.items()), budget),
        )

    async def mount(self, run: Execution, skills: list[KnowledgeEntry]) -> list[Path]:
        """Make these the skills among the run's files, and return their folders."""
        root = skills_folder(run)
        wanted = {root / str(skill.name): skill.id for skill in skills}

        def write(db: sqlite3.Connection) -> None:
            shutil.rmtree(root, ignore_errors=True)
            for folder, id in wanted.items():
                write_skill(folder, queries.stored_files(db, id), writable=False)

        if wanted or root.exists():
            await self.store.read_aside(write)
        return list(wanted)

    async def brief_earlier_runs(self, plan: Plan) -> None:
        private = PrivateTextFilter(self.store, plan.execution)
        accounts = [await private.page(account) for account in earlier_runs(self.store, plan.task.id)]
        if plan.task.unfinished:
            accounts.append("### Left unfinished\n\n" + "\n".join(f"- {note}" for note in plan.task.unfinished))
        if accounts:
            plan.sections.append("## Earlier runs of this task\n\n" + "\n\n".join(accounts))

    async def brief(self, plan: Plan) -> None:
        recalled = Recalled()
        if queries.any_active(self.store):
            recalled = await self.recall(plan.execution, plan.task, at_launch(plan.execution))
            plan.execution.offered = [*plan.execution.offered, *recalled.ids]
            plan.skills += await self.mount(plan.execution, recalled.skills)
        plan.sections += sections_for(
            recalled.principles, recalled.entries, recalled.skills, skills_folder(plan.execution)
        )
        plan.sections += [recalled.others] if recalled.others else []

    def record_offers(self, run: Execution) -> None:
        queries.record_offers(self.store, run, run.offered, "brief")

    def _recent(self, viewer: Visibility) -> list[KnowledgeEntry]:
        """The newest of each owner in turn, the member's and the project's before the team's."""
        lists = [queries.recent(self.store, viewer, owner, MOST_RECENT) for owner in reversed(viewer.owners or [])]
        return [each[rank] for rank in range(MOST_RECENT) for each in lists if rank < len(each)][:MOST_RECENT]

    def _titles(self, viewer: Visibility) -> dict[str, str]:
        """In the same order."""
        lists = [queries.titles(self.store, viewer, owner) for owner in reversed(viewer.owners or [])]
        return dict(each for rank in zip_longest(*lists) for each in rank if each)

    def _skills(self, viewer: Visibility, run: Execution, found: list[KnowledgeEntry]) -> list[KnowledgeEntry]:
        """Those that fit the task, then the rest of the member's set, heaviest first."""
        carried = weights(self.store, run.member_id)
        strangers = [skill for skill in found if skill.name not in carried][:MOST_FOUND_SKILLS]
        names = [str(skill.name) for skill in found if skill.name in carried] + list(carried)
        kept = [name for name in dict.fromkeys(names) if carried[name] >= FORGOTTEN]
        own = filter(None, (queries.skill_named(self.store, viewer, name) for name in kept))
        return [*strangers, *own][:MOST_SKILLS]

    async def unmount(self, run: Run) -> None:
        if run.execution.offered and (folder := skills_folder(run.execution)).exists():
            await asyncio.to_thread(shutil.rmtree, folder, True)

    def count_loaded_skills(self, run: Execution) -> None:
        if loaded := run.accounting.skills:
            offered = queries.briefed_with(self.store, run)
            for skill in {entry.name: entry for entry in offered if entry.name in loaded}.values():
                record_use(self.store, run, skill, "stream")


def skills_folder(run: Execution) -> Path:
    return run.files / "skills"


def _within(budget: int, entries: list[KnowledgeEntry]) -> list[KnowledgeEntry]:
    kept = []
    for entry in entries:
        if (size := len(line_for(entry)) + 2) <= budget:
            kept.append(entry)
            budget -= size
    return kept
