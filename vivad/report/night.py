"""The report's facts from the database. They are read in a thread, from one snapshot."""

import sqlite3
from collections import defaultdict
from dataclasses import dataclass, field

from vivad.model.check import Check
from vivad.model.execution import SUCCEEDED, UNPRICED, Execution
from vivad.model.notice import Notice
from vivad.model.places import Worktree
from vivad.model.record import seconds_of
from vivad.model.redaction import redact
from vivad.model.report import Entry, Report, Run, Section, Skipped, Spending, last_checked
from vivad.model.result import Cancelled
from vivad.model.work import Output, Task
from vivad.store.checks import shown_check
from vivad.store.notices import MOST_URGENT
from vivad.store.table import R, Table

MAX_TASKS = 300
MAX_RUNS = 30  # of one task
MAX_NOTICES = 200
CARRIED_OVER = 100
TEXT_LENGTH = 4000

_IN_PERIOD = (
    "(SELECT rowid FROM executions WHERE finished_at >= ?1 UNION SELECT rowid FROM executions WHERE NOT settled)"
)
# What went wrong or changed something is the last to be left out.
_TASKS = f"""
    SELECT task_id, count(*) OVER () FROM (
        SELECT task_id, NOT {SUCCEEDED} OR changed IS 1 AS notable, started_at AS at
            FROM executions WHERE rowid IN {_IN_PERIOD}
        UNION ALL SELECT id, 1, created_at FROM tasks WHERE problem IS NOT NULL AND
            (created_at >= ?1 OR id IN (SELECT task_id FROM notices WHERE at >= ?1))
        UNION ALL SELECT task_id, 0, '' FROM queue
    ) GROUP BY task_id ORDER BY max(notable) DESC, max(at) DESC LIMIT ?2"""
_OLDER = """SELECT id FROM tasks WHERE status = 'open' AND outputs != '[]'
    AND EXISTS (SELECT 1 FROM executions WHERE task_id = tasks.id AND changed) ORDER BY rowid DESC"""
# However many runs came after it, the last one to write each worktree tells how that stands.
_RUNS = """rowid IN (SELECT max(rowid) FROM executions WHERE task_id = ?1 GROUP BY writes
    UNION SELECT * FROM (SELECT rowid FROM executions WHERE task_id = ?1 ORDER BY 1 DESC LIMIT ?2)) ORDER BY rowid"""
_SETTLED_AT = "SELECT at FROM events WHERE task_id = ? AND +type = 'execution.finished' AND execution_id = ?"
_SPENDING = f"""
    SELECT name, count(*), total(max(0, julianday(coalesce(finished_at, ?2)) - julianday(started_at))) * 86400,
        round(total(cost_usd), 8), sum(settled AND {UNPRICED})
    FROM executions JOIN members ON members.id = member_id WHERE executions.rowid IN {_IN_PERIOD}
    GROUP BY member_id ORDER BY 4 DESC, 1"""
_SKIPPED = """SELECT schedule, cause, sum(count), max(coalesce(last_due_at, due_at)), reason FROM firings
    WHERE outcome = 'skipped' AND at >= ? GROUP BY schedule_id, cause ORDER BY 4 DESC LIMIT 100"""


@dataclass
class Work:
    """An entry, with what git needs to look at it."""

    entry: Entry
    section: Section  # `ready` is provisional until git has been asked
    worktrees: list[Worktree]  # none unless a run has written to them
    outputs: list[Output]
    older: bool  # from before the period, so shown only if it is still to be merged
    no_remote: bool = False  # so it can only be merged locally
    passed_over: bool = False  # for another variant
    witnessed: list[Output] = field(default_factory=list)  # the worktrees as last checked, or else last left
    witnessed_at: float = 0
    results: dict[str, str] = field(default_factory=dict)  # the commit to merge, by repository


def read_night(
    db: sqlite3.Connection, report: Report, waiting: dict[str, str], secrets: list[str], carry_over: bool
) -> list[Work]:
    """Fill in the report's totals, and return its work, oldest first. `waiting` is why each queued entry waits."""
    rows = db.execute(_TASKS, (report.since, MAX_TASKS)).fetchall()
    recent = {id for id, _ in rows}
    older = [id for (id,) in db.execute(_OLDER) if id not in recent] if carry_over else []
    ids = recent | set(older[:CARRIED_OVER])
    tasks = _table(db, Task).where(f"id IN ({','.join('?' * len(ids))}) ORDER BY rowid", *ids)
    reader = _Reader(db, waiting, secrets)
    night = [work for task in tasks for work in reader.work_of(task, task.id not in recent)]
    report.members = [Spending(*row) for row in db.execute(_SPENDING, (report.since, report.until))]
    report.skipped = [Skipped(*row) for row in db.execute(_SKIPPED, (report.since,))]
    notices = _table(db, Notice).where(MOST_URGENT, MAX_NOTICES + MAX_TASKS)
    # A failure or a question that has an entry is not told a second time.
    told = {
        ("question" if work.section == "questions" else "failure", work.entry.execution_id or work.entry.task_id)
        for work in night
        if not work.older
    }
    notices = [notice for notice in notices if (notice.kind, notice.id) not in told]
    report.attention = notices[:MAX_NOTICES]
    report.omitted = (rows[0][1] - len(rows) if rows else 0) + len(notices[MAX_NOTICES:])
    report.older_omitted = len(older[CARRIED_OVER:])
    report.runs = sum(member.runs for member in report.members)
    report.cost_usd = round(sum(member.cost_usd for member in report.members), 8)
    report.unpriced_runs = sum(member.unpriced_runs for member in report.members)
    return night


def entry_id(task_id: str, variant: str | None) -> str:
    return f"{task_id}/{variant}" if variant else task_id


class _Reader:
    def __init__(self, db: sqlite3.Connection, waiting: dict[str, str], secrets: list[str]) -> None:
        self._db, self._waiting, self._secrets = db, waiting, secrets
        self._executions = _table(db, Execution)
        self._checks = _table(db, Check)
        self._worktrees = _table(db, Worktree)
        self._members = dict(db.execute("SELECT id, name FROM members"))

    def work_of(self, task: Task, older: bool) -> list[Work]:
        variants: dict[str | None, list[Execution]] = defaultdict(list)
        for run in self._executions.where(_RUNS, task.id, MAX_RUNS):
            variants[run.options.variant].append(run)
        for (variant,) in self._db.execute(
            "SELECT json_extract(options, '$.variant') FROM queue WHERE task_id = ?", (task.id,)
        ):
            variants.setdefault(variant, [])
        found = [self._work(task, variant, runs, older) for variant, runs in variants.items()]
        # A dispatch that could not start left no run, and must not hide behind one that went well.
        cancelled = isinstance(task.dropped, Cancelled)
        if task.problem and not (found and cancelled):
            entry = self._entry(task, None, [])
            entry.verdict, entry.why, entry.next = "did not start", task.problem, f"vivactl why {task.id}"
            section: Section = "failed" if not cancelled else "done" if entry.closed else "working"
            found.append(Work(entry, section, [], [], older))
        return found

    def _work(self, task: Task, variant: str | None, runs: list[Execution], older: bool) -> Work:
        entry, writers = self._entry(task, variant, runs), [run for run in runs if run.writes]
        # A review that went well does not make up for the work's failure, nor the other way round.
        deciding = next((run for run in (*runs[-1:], *writers[-1:]) if not run.success), None)
        deciding = deciding or next(iter(writers[-1:] or runs[-1:]), None)
        section: Section = "working"
        if deciding:
            section = self._judge(entry, deciding)
            entry.after = list(dict.fromkeys(id for run in runs for id in run.options.after))
        if entry.id in self._waiting or not deciding:
            section, entry.verdict, entry.why = "working", "queued", self._waiting.get(entry.id)
        if section == "working" or entry.closed:
            entry.next = None
        all_made = self._worktrees.where("task_id = ? ORDER BY rowid", task.id)
        worktrees = list({each.path: each for each in all_made if writers and each.variant == variant}.values())
        entry.after = list(dict.fromkeys([*entry.after, *(id for each in worktrees for id in each.after)]))
        work = Work(entry, section, worktrees, task.outputs, older)
        work.passed_over = any(each.picked and each.variant != variant for each in all_made)
        if section == "ready" and work.passed_over:
            work.section, entry.why = "done", "Another variant was picked."
        elif section == "ready" and writers:
            self._witness(work, last_checked(writers))
        if task.github and task.github.pr and task.github.branch in [each.branch for each in worktrees]:
            entry.pr = task.github.pr
        return work

    def _witness(self, work: Work, run: Execution) -> None:
        (at,) = self._db.execute(_SETTLED_AT, (run.task_id, run.id)).fetchone() or (run.started_at,)
        work.entry.check, work.witnessed, work.witnessed_at = (
            shown_check(self._checks, run),
            run.evidence,
            seconds_of(at),
        )

    def _judge(self, entry: Entry, run: Execution) -> Section:
        entry.execution_id, entry.member, entry.verdict = run.id, self._members[run.member_id], run.verdict
        entry.summary, entry.check, entry.why = self._text(run.summary), shown_check(self._checks, run), run.detail
        if not run.settled:
            return "working"
        if run.success:
            return "ready"
        if run.question and not entry.closed:
            entry.why = "\n".join(filter(None, (run.question, run.detail)))
            entry.next = f'vivactl continue {run.id} "ANSWER"'
            return "questions"
        entry.next = f"vivactl why {run.id}"
        return "failed"

    def _entry(self, task: Task, variant: str | None, runs: list[Execution]) -> Entry:
        costs = [run.cost_usd for run in runs if run.cost_usd is not None]
        schedule = self._db.execute("SELECT schedule FROM firings WHERE task_id = ?", (task.id,)).fetchone()
        return Entry(
            id=entry_id(task.id, variant),
            task_id=task.id,
            variant=variant,
            title=self._text(task.title) or "",
            text=self._text(task.intent) or "",
            unfinished=[self._text(note) or "" for note in task.unfinished[-20:]],
            closed=task.status == "closed",
            schedule=schedule and schedule[0],
            member=", ".join(self._members[id] for id in task.assignees),
            verdict="",
            cost_usd=round(sum(costs), 8) if costs else None,
            runs=[self._run(run) for run in runs],
        )

    def _run(self, run: Execution) -> Run:
        member, mode, summary = self._members[run.member_id], run.work_location.mode, self._text(run.summary)
        return Run(
            run.id, member, mode, run.verdict, run.success, run.started_at, run.finished_at, run.cost_usd, summary
        )

    def _text(self, text: str | None) -> str | None:
        if text is None:
            return None
        return redact(text[: 2 * TEXT_LENGTH], self._secrets)[:TEXT_LENGTH] + "…" * (len(text) > TEXT_LENGTH)


def _table(db: sqlite3.Connection, record: type[R]) -> Table[R]:
    return Table(record, lambda sql, *parameters: db.execute(sql, parameters), lambda _: None)
