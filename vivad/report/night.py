"""The report's facts from the database. They are read in a thread, from one snapshot."""

import sqlite3
from dataclasses import dataclass, field

from msgspec.structs import replace
from sqlite_utils import Database

from vivad.model.check import Check
from vivad.model.execution import Execution
from vivad.model.hosts import allow_command
from vivad.model.language import english
from vivad.model.places import Worktree
from vivad.model.record import local_time
from vivad.model.redaction import redact
from vivad.model.report import Entry, Report, Run, Section, last_checked
from vivad.model.task_result import Facts, State, TaskResult, task_result
from vivad.model.team import Member
from vivad.model.work import Output, Task
from vivad.protocol.events import AuthorityRefused, HandOverRefused
from vivad.report import queries
from vivad.runner.refusals import refused_hosts
from vivad.store.checks import shown_check
from vivad.store.store import Store
from vivad.worktrees.queries import latest_worktrees
from vivad.worktrees.results import facts_of, work_state
from vivad.worktrees.review_lines import review_lines, rounds_words
from vivad.worktrees.sightings import Sighting

MAX_TASKS = 300
MAX_RUNS = 30  # of one task
MAX_REFUSALS = 5
MAX_NOTICES = 200
CARRIED_OVER = 100
TEXT_LENGTH = 4000
_REFUSALS: dict[str, type[AuthorityRefused | HandOverRefused]] = {
    "authority.refused": AuthorityRefused,
    "hand_over.refused": HandOverRefused,
}
_SECTIONS: dict[State, Section] = {
    "waiting": "working",
    "working": "working",
    "needs_you": "questions",
    "failed": "failed",
    "cancelled": "failed",
    "nothing": "done",
    "merged": "done",
    "held": "held",
    "ready": "ready",
}


@dataclass
class Work:
    """An entry, with what git needs to look at it."""

    entry: Entry
    task: Task
    facts: Facts
    state: State  # provisional until git has been asked
    worktrees: list[Worktree]  # none unless a run has written to them
    older: bool  # from before the period, so shown only if it is still to be merged
    no_remote: bool = False  # so it can only be merged locally
    passed_over: bool = False  # for another variant
    witnessed: list[Output] = field(default_factory=list)  # the worktrees as last checked, or else last left
    results: dict[str, str] = field(default_factory=dict)  # the commit to merge, by repository
    sightings: dict[str, Sighting] = field(default_factory=dict)  # by worktree

    @property
    def as_seen(self) -> list[Worktree]:
        found = [(each, self.sightings.get(each.id)) for each in self.facts.worktrees]
        return [
            replace(each, seen=now.seen, candidate=now.candidate, approved=each.approval_with(now.candidate))
            if now
            else each
            for each, now in found
        ]

    @property
    def result(self) -> TaskResult:
        worktrees = self.as_seen
        state = work_state(self.task, [(each, each.seen) for each in worktrees])
        return task_result(replace(self.facts, work=state, worktrees=worktrees))

    @property
    def to_merge(self) -> bool:
        return self.section in ("ready", "held")

    @property
    def section(self) -> Section:
        if self.state == "cancelled" and not self.facts.runs:
            return "done" if self.entry.closed else "working"
        given_up = self.state in ("ready", "held") and (self.entry.closed or self.passed_over)
        return "done" if given_up else _SECTIONS[self.state]


def read_night(
    db: sqlite3.Connection, report: Report, waiting: dict[str, str], secrets: list[str], carry_over: bool
) -> list[Work]:
    """Fill in the report's totals, and return its work, oldest first. `waiting` is why each queued entry waits."""
    store = Store(Database(db, execute_plugins=False))
    recent, omitted = queries.tasks_since(store, report.since, MAX_TASKS)
    older = [id for id in queries.open_with_changes(store) if id not in recent] if carry_over else []
    tasks, reader = queries.tasks_in_order(store, recent | set(older[:CARRIED_OVER])), _Reader(store, waiting, secrets)
    night = [work for task in tasks for work in reader.work_of(task, task.id not in recent)]
    report.members = queries.spending(store, report.since, report.until)
    report.skipped = queries.skipped(store, report.since)
    notices = store.notices.first(MAX_NOTICES + MAX_TASKS)
    # A failure or a question that has an entry is not told a second time, nor is held work, which has a section.
    told = {
        ("question" if work.section == "questions" else "failure", work.entry.execution_id or work.entry.task_id)
        for work in night
        if not work.older
    }
    notices = [notice for notice in notices if (notice.kind, notice.id) not in told and notice.kind != "held"]
    report.attention = notices[:MAX_NOTICES]
    report.omitted = omitted + len(notices[MAX_NOTICES:])
    report.older_omitted = len(older[CARRIED_OVER:])
    report.runs = sum(member.runs for member in report.members)
    report.cost_usd = round(sum(member.cost_usd for member in report.members), 8)
    report.unpriced_runs = sum(member.unpriced_runs for member in report.members)
    return night


def read_task(store: Store, task_id: str, waiting: dict[str, str], secrets: list[str]) -> list[Work]:
    """With the work that it builds on, which its warnings are about."""
    reader = _Reader(store, waiting, secrets)
    own = reader.work_of(store[Task].get(task_id), older=False)
    below = queries.tasks_in_order(store, {id for work in own for id in work.entry.after})
    return [*own, *(work for task in below for work in reader.work_of(task, older=False))]


def entry_id(task_id: str, variant: str | None) -> str:
    return f"{task_id}/{variant}" if variant else task_id


class _Reader:
    def __init__(self, store: Store, waiting: dict[str, str], secrets: list[str]) -> None:
        self._store, self._waiting, self._secrets = store, waiting, secrets
        self._members = {member.id: member.name for member in store[Member].all()}

    def work_of(self, task: Task, older: bool) -> list[Work]:
        runs, worktrees = queries.last_runs(self._store, task.id, MAX_RUNS), latest_worktrees(self._store, task.id)
        return [
            self._work(task, facts, [run for run in runs if run.options.variant == variant], worktrees, older)
            for variant, facts in facts_of(self._store, task).items()
        ]

    def _work(self, task: Task, facts: Facts, runs: list[Execution], all_made: list[Worktree], older: bool) -> Work:
        entry, writers = self._entry(task, facts.variant, runs), [run for run in facts.runs if run.writes]
        worktrees = [each for each in all_made if writers and each.variant == facts.variant]
        result = task_result(replace(facts, work="unmerged") if worktrees else facts)  # so that git is asked
        work = Work(entry, task, facts, result.state, worktrees, older)
        self._explain(work, result)
        followed = [*(run.options.after for run in runs), *(each.after for each in worktrees)]
        entry.after = list(dict.fromkeys(id for ids in followed for id in ids))
        work.passed_over = any(each.picked and each.variant != facts.variant for each in all_made)
        if result.succeeded and work.passed_over:
            entry.why = english("Another variant was picked.")
        elif result.succeeded and writers:
            run = last_checked(writers)
            entry.check, work.witnessed = shown_check(self._store[Check], run), run.evidence
        if recheck := self._store[Check].find_id(result.recheck_id):  # It is of the candidates on record.
            commits = {each.path: each.candidate.commit for each in worktrees if each.candidate}
            entry.check = recheck.shown
            work.witnessed = [replace(each, commit=commits.get(each.worktree)) for each in task.outputs]
        if task.github and task.github.pr and task.github.branch in [each.branch for each in worktrees]:
            entry.pr = task.github.pr
        return work

    def _explain(self, work: Work, result: TaskResult) -> None:
        entry, runs = work.entry, work.facts.runs
        run = next((each for each in runs if each.id == result.execution_id), runs[-1] if runs else None)
        if run:
            entry.member, entry.summary = self._members[run.member_id], self._text(run.summary)
            entry.verdict, entry.why, entry.check = run.verdict, run.detail, shown_check(self._store[Check], run)
            if run.silent_since and not run.settled:
                entry.why = english(f"{run.machine} has been out of reach since {local_time(run.silent_since)}.")
            if refused := refused_hosts(self._store, run):
                repository = next(iter(work.task.repositories), None)
                entry.refused_hosts, entry.allow = refused, allow_command(refused, repository, entry.task_id)
        entry.execution_id = run.id if run and (result.execution_id or work.facts.queued) else None
        if work.facts.queued:
            entry.verdict, entry.why = "queued", self._waiting.get(entry.id)
        elif run is None or result.execution_id is None:
            entry.verdict, entry.why, entry.next = (
                english("did not start"),
                work.task.problem,
                f"vivactl why {entry.task_id}",
            )
        elif result.state == "needs_you":
            entry.why = "\n".join(filter(None, (run.question, run.detail)))
            entry.next = f'vivactl continue {run.id} "ANSWER"'
        elif work.section == "failed" and not entry.closed:
            entry.next = f"vivactl why {run.id}"

    def _entry(self, task: Task, variant: str | None, runs: list[Execution]) -> Entry:
        costs = [run.cost_usd for run in runs if run.cost_usd is not None]
        return Entry(
            id=entry_id(task.id, variant),
            task_id=task.id,
            variant=variant,
            title=self._text(task.title) or "",
            text=self._text(task.intent) or "",
            unfinished=[self._text(note) or "" for note in task.unfinished[-20:]],
            closed=task.status == "closed",
            schedule=queries.schedule_of(self._store, task.id),
            member=", ".join(self._members[id] for id in task.assignees),
            verdict="",
            cost_usd=round(sum(costs), 8) if costs else None,
            rounds=rounds_words(self._store, runs),
            reviews=[self._text(line) or "" for line in review_lines(self._store, task.id, variant)],
            refusals=[self._text(line) or "" for line in self._refusals(runs)],
            runs=[self._run(run) for run in runs],
        )

    def _refusals(self, runs: list[Execution]) -> list[str]:
        """Viva's own record, since a run may say that all is done."""
        events = (event for run in runs if run.refusals for event in queries.refusals(self._store, run, MAX_REFUSALS))
        refused = (event.decode(_REFUSALS[event.type]) for event in events)
        lines = (english(f"`{each.attempted.get('command')}` was refused: {each.reason}") for each in refused)
        return list(dict.fromkeys(lines))[-MAX_REFUSALS:]

    def _run(self, run: Execution) -> Run:
        member, mode, summary = self._members[run.member_id], run.work_location.mode, self._text(run.summary)
        return Run(
            run.id,
            member,
            mode,
            run.verdict,
            run.success,
            run.started_at,
            run.finished_at,
            run.cost_usd,
            summary,
            bool(run.review),
        )

    def _text(self, text: str | None) -> str | None:
        if text is None:
            return None
        return redact(text[: 2 * TEXT_LENGTH], self._secrets)[:TEXT_LENGTH] + "…" * (len(text) > TEXT_LENGTH)
