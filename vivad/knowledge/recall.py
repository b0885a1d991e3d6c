"""What a run is given: its member's principles, the entries that fit its task, and its skills."""

import asyncio
import json
import shutil
import sqlite3
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from vivad.knowledge.briefing import line_for, sections_for
from vivad.knowledge.engagement import at_launch
from vivad.knowledge.entry import Entry
from vivad.knowledge.lookup import principles_of, search_entries, visible
from vivad.knowledge.reach import record_offers, record_use
from vivad.knowledge.skill_folder import stored_files, write_skill
from vivad.knowledge.skill_set import FORGOTTEN, weights
from vivad.knowledge.visibility import Engagement, Visibility
from vivad.model.execution import Execution
from vivad.model.settings import RECALL_BUDGET
from vivad.model.work import Task
from vivad.runs.plan import Plan
from vivad.runs.runs import Run
from vivad.store.store import Store
from vivad.system.component import component

MOST_RECALLED = 20
MOST_RECENT = 5  # entries that share no word with the task: how the owner likes commits never does
MOST_SKILLS = 40
MOST_FOUND_SKILLS = 3  # outside the member's set


class Recalled(Struct):
    principles: list[Entry] = []
    entries: list[Entry] = []
    skills: list[Entry] = []

    @property
    def ids(self) -> list[str]:
        return [entry.id for entry in (*self.principles, *self.entries, *self.skills)]


@component
class Recall:
    store: Store

    async def recall(self, run: Execution, task: Task, engagement: Engagement) -> Recalled:
        # Without a project, "" leaves out the skills that are tied to one.
        sight = Visibility(run, replace(engagement, project_id=engagement.project_id or run.project_id or ""))
        topics = (engagement.domain, engagement.counterpart, engagement.activity, run.options.prompt, task.intent)
        words = " ".join(filter(None, topics))
        found = await search_entries(self.store, sight, words, MOST_RECALLED, ("kind != 'principle'", []))
        entries = {entry.id: entry for entry in (*found, *self._recent(sight)) if entry.kind != "skill"}
        return Recalled(
            principles_of(self.store, Visibility(run), run.member_id),
            _within(self.store.settings[RECALL_BUDGET], list(entries.values())[:MOST_RECALLED]),
            self._skills(sight, run, [entry for entry in found if entry.name]),
        )

    async def mount(self, run: Execution, skills: list[Entry]) -> list[Path]:
        """Make these the skills among the run's files, and return their folders."""
        root = skills_folder(run)
        wanted = {root / str(skill.name): skill.id for skill in skills}

        def write(db: sqlite3.Connection) -> None:
            shutil.rmtree(root, ignore_errors=True)
            for folder, id in wanted.items():
                write_skill(folder, stored_files(db, id), writable=False)

        if wanted or root.exists():
            await self.store.read_aside(write)
        return list(wanted)

    async def brief(self, plan: Plan) -> None:
        recalled = Recalled()
        if self.store.value("SELECT 1 FROM knowledge WHERE status = 'active' LIMIT 1"):
            recalled = await self.recall(plan.execution, plan.task, at_launch(plan.execution))
            plan.execution.offered = [*plan.execution.offered, *recalled.ids]
            plan.skills += await self.mount(plan.execution, recalled.skills)
        plan.sections += sections_for(
            recalled.principles, recalled.entries, recalled.skills, skills_folder(plan.execution)
        )

    def record_offers(self, run: Execution) -> None:
        record_offers(self.store, run, run.offered, "brief")

    def _recent(self, sight: Visibility) -> list[Entry]:
        """The newest of each owner in turn, the member's and the project's before the team's."""
        # Within a window, so that an engagement which rules out most entries does not walk them all.
        window = "SELECT seq FROM knowledge WHERE owner = ? AND status = 'active' ORDER BY seq DESC LIMIT 200"
        newest = f"seq IN ({window}) AND +kind NOT IN ('skill', 'principle') ORDER BY seq DESC LIMIT {MOST_RECENT}"
        lists = [visible(self.store, sight, newest, owner) for owner in reversed(sight.owners or [])]
        return [each[rank] for rank in range(MOST_RECENT) for each in lists if rank < len(each)][:MOST_RECENT]

    def _skills(self, sight: Visibility, run: Execution, found: list[Entry]) -> list[Entry]:
        """Those that fit the task, then the rest of the member's set, heaviest first."""
        carried = weights(self.store, run.member_id)
        strangers = [skill for skill in found if skill.name not in carried][:MOST_FOUND_SKILLS]
        names = [str(skill.name) for skill in found if skill.name in carried] + list(carried)
        kept = [name for name in dict.fromkeys(names) if carried[name] >= FORGOTTEN]
        own = (skill for name in kept for skill in visible(self.store, sight, "name = ? AND status = 'active'", name))
        return [*strangers, *own][:MOST_SKILLS]

    async def unmount(self, run: Run) -> None:
        if run.execution.offered and (folder := skills_folder(run.execution)).exists():
            await asyncio.to_thread(shutil.rmtree, folder, True)

    def count_loaded_skills(self, run: Execution) -> None:
        if loaded := run.accounting.skills:
            given = "id IN (SELECT value FROM json_each(?)) ORDER BY seq"
            offered = self.store[Entry].where(given, json.dumps(run.offered))
            for skill in {entry.name: entry for entry in offered if entry.name in loaded}.values():
                record_use(self.store, run, skill, "stream")


def skills_folder(run: Execution) -> Path:
    return run.files / "skills"


def _within(budget: int, entries: list[Entry]) -> list[Entry]:
    kept = []
    for entry in entries:
        if (size := len(line_for(entry)) + 2) <= budget:
            kept.append(entry)
            budget -= size
    return kept
