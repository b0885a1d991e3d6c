"""What must hold after any fault. The database is compared with the ledger that the runs themselves wrote."""

import json
import os
import tempfile
from collections import Counter, defaultdict
from contextlib import closing
from pathlib import Path

from support.harness import git

ATTRIBUTION = "task_id, member_id, role, engine, tool, work_location, request, authority"
OUTCOME = "id, status, settled, exit_code, summary, failure_reason, attention, detail, dispatch_id, rowid"


class Auditor:
    """A run that was found settled and true is looked at again only by a `thorough` check."""

    def __init__(self, world):
        self.world = world
        self._events = []
        self._told = Counter()
        self._attribution = {}
        self._status = {}
        self._closed = set()

    def check(self, thorough=False):
        world = self.world
        if thorough:
            self._closed.clear()
        # Read first, so that the snapshot knows of every launch that the ledger shows.
        ledger = {f.name: f.read_text().splitlines() for f in world.ledger.iterdir() if f.name not in self._closed}
        with closing(world.connect()) as db:
            db.execute("BEGIN")
            self._journal_only_grows(db, thorough)
            self._grants_only_narrow(db)
            self._counts_agree(db)
            lessons = [row[0] for row in db.execute("SELECT provenance FROM knowledge ORDER BY rowid")]
            assert lessons == world.lessons, "I2, I3: knowledge or its provenance was lost or repeated"
            tasks = {row["id"]: row for row in db.execute("SELECT id, problem, schedule_id, parent_id FROM tasks")}
            asked = {id for id, task in tasks.items() if not (task["schedule_id"] or task["parent_id"])}
            assert asked == world.promises.keys(), f"tasks lost or made twice: {asked ^ world.promises.keys()}"
            for id in tasks.keys() - self._closed:
                self._account_for(db, tasks[id], ledger.get(id, []))
            due = Counter(
                tuple(row) for row in db.execute("SELECT schedule_id, due_at FROM firings WHERE task_id > ''")
            )
            assert max(due.values(), default=1) == 1, f"a firing was repeated: {due.most_common(1)}"
            if thorough:
                assert db.execute("PRAGMA integrity_check").fetchone()[0] == "ok"
        assert git(world.repo, "rev-parse", "main") == world.main, "I4: main moved"

    def member_can_leave(self):
        """I1. It takes time in proportion to history, so it is not part of every check."""
        with tempfile.TemporaryDirectory(dir=self.world.viva.root) as folder:
            self.world.call("export", path=f"{folder}/out", member="dev")
            text = "".join(file.read_text() for file in Path(folder).rglob("*") if file.is_file())
        assert all(lesson in text for lesson in self.world.lessons), "I1: the export is incomplete"

    def _journal_only_grows(self, db, thorough):
        """I2."""
        start = 0 if thorough else max(len(self._events) - 50, 0)
        events = [tuple(row) for row in db.execute("SELECT * FROM events WHERE seq > ? ORDER BY seq", [start])]
        known = self._events[start:]
        assert events[: len(known)] == known, "I2: the journal was rewritten"
        self._told.update((event[1], event[5]) for event in events[len(known) :])
        self._events[start:] = events

    def _grants_only_narrow(self, db):
        """I7, and I4's rule against self-granting."""
        grants = {row["id"]: row for row in db.execute("SELECT * FROM grants")}
        spent = defaultdict(int, db.execute("SELECT grant_id, sum(run) FROM charges GROUP BY 1").fetchall())
        for id, grant in grants.items():
            assert grant["max_runs"] is None or spent[id] <= grant["max_runs"], f"I7: {id} is overspent"
            if parent := grants.get(grant["delegated_from"]):
                assert set(json.loads(grant["actions"])) <= set(json.loads(parent["actions"])), f"I7: {id} is wider"
                assert grant["max_runs"] <= parent["max_runs"], f"I7: {id} has more runs"
            else:
                assert json.loads(grant["source"])["kind"] == "user", f"I4: {id} came from nowhere"

    def _counts_agree(self, db):
        counted = dict(db.execute("SELECT id, n FROM counts").fetchall())
        for status, number in db.execute("SELECT status, count(*) FROM executions GROUP BY 1"):
            assert counted[status] == number, f"status miscounts {status}"

    def _account_for(self, db, task, ledger):
        id = task["id"]
        runs = db.execute(f"SELECT {OUTCOME}, {ATTRIBUTION} FROM executions WHERE task_id = ?", [id]).fetchall()
        queued = db.execute("SELECT launching FROM queue WHERE task_id = ?", [id]).fetchall()
        about = f"task {id}: {task['problem']}, {[dict(run) for run in runs]}, ledger {ledger}"
        assert len(runs) + len(queued) + bool(task["problem"]) == 1, f"lost or repeated: {about}"
        known = [run["id"] for run in runs] + [json.loads(row[0])["id"] for row in queued if row[0]]
        began = [line.split()[1] for line in ledger if line.startswith("began")]
        assert began in ([], known), f"I8: ran twice, or off the record: {about}"
        promise = self.world.promises.get(id)
        if task["problem"]:
            stopped = task["problem"].startswith("cancelled") and (not promise or promise.stopped)
            # git cannot say that only the disk was at fault.
            assert stopped or (id in self.world.starved and promise and promise.commits), f"lost: {about}"
        for run in runs:
            fixed = tuple(run[name] for name in ATTRIBUTION.split(", "))
            assert self._attribution.setdefault(run["id"], fixed) == fixed, f"I6: {about}"
            assert self._status.get(run["id"], "running") in ("running", run["status"]), f"I8: {about}"
            self._status[run["id"]] = run["status"]
            told = [self._told[f"execution.{what}", run["id"]] for what in ("started", "finished")]
            assert told == [1, run["settled"]], f"events and record disagree: {told}, {about}"
            if run["settled"]:
                self._told_truly(run, promise, about)
                self._closed.add(id)

    def _told_truly(self, run, promise, about):
        world, status = self.world, run["status"]
        ledger = world.ledger / run["task_id"]
        ended = ledger.exists() and f"ended {run['id']}" in ledger.read_text()
        clean = not run["failure_reason"] and run["attention"] == "[]"
        place = json.loads(run["work_location"])
        kept = place["kind"] == "worktree" and run["task_id"] not in world.delivered
        assert not kept or os.path.isdir(place["path"]), f"I5: {about}"
        if status == "completed" and clean:
            delegated = json.loads(run["request"])["kind"] == "worker"  # which cannot write the ledger
            assert (ended or delegated) and run["exit_code"] == 0, f"a false success: {about}"
            assert not promise or (promise.code, promise.check) in ((0, None), (0, True)), f"a false success: {about}"
            assert not promise or run["summary"].endswith(promise.token), f"output lost: {about}"
            if promise and promise.commits:
                assert git(world.repo, "rev-list", "--count", f"main..{place['branch']}") == "1", about
        elif run["id"] in world.killed or run["task_id"] in world.starved:
            assert status != "running", about
            if status != "failed" or not promise or run["exit_code"] != promise.code:
                world.cut_off[run["id"]] = f"{status} {run['exit_code']} {run['failure_reason']} {run['attention']}"
        elif not promise or promise.stopped:
            assert status in ("stopped", "completed", "failed") and (promise or status == "stopped"), about
        else:
            about += f", claim {(world.viva.home / 'runs' / run['id'] / 'claim').read_text()!r}"
            expected = ("failed", promise.code, "[]") if promise.code else ("completed", 0, '["check_failed"]')
            assert promise.code or promise.check is False, f"a false failure: {about}"
            assert ended and (status, run["exit_code"], run["attention"]) == expected, f"misreported: {about}"
