"""The SQL of export and import."""

import sqlite3
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager

from vivad.store.store import Store

_RUNS = "SELECT id FROM executions WHERE member_id = :member AND settled"
_UNDER_WAY = "SELECT id FROM queue UNION SELECT dispatch_id FROM executions WHERE NOT settled"
_EVENTS = f"""member_id = :member AND (execution_id IS NULL OR execution_id IN ({_RUNS}))
    AND NOT (type = 'dispatch.queued' AND json_extract(data, '$.id') IN ({_UNDER_WAY}))"""
_TASKS = f"""id IN (SELECT task_id FROM events WHERE {_EVENTS})
    OR id IN (SELECT task_id FROM executions WHERE id IN ({_RUNS}))"""
_WORKED_IN = f"SELECT project_id FROM tasks WHERE {_TASKS}"
_KNOWLEDGE = f"""owner = :member OR member_id IS NULL AND (owner = 'team' OR owner IN ({_WORKED_IN}))
    AND (accepted_at IS NOT NULL OR source IN ({_RUNS}))"""
_ENTRIES = f"SELECT id FROM knowledge WHERE {_KNOWLEDGE}"
_PROJECTS = f"id IN ({_WORKED_IN}) OR id IN (SELECT project_id FROM knowledge WHERE {_KNOWLEDGE})"

# A member's export carries these rows and no others, so a new table stays out until it is added here.
OF_A_MEMBER = {
    #: A member, as `--json` shows it but with internal fields, as are tasks, executions, grants and events.
    "members": "id = :member",
    "workspaces": f"id IN (SELECT workspace_id FROM projects WHERE {_PROJECTS})",
    "projects": _PROJECTS,
    "repositories": f"path IN (SELECT value FROM (SELECT * FROM projects WHERE {_PROJECTS}), json_each(repositories))",
    "tasks": _TASKS,
    "executions": f"id IN ({_RUNS})",
    "checks": f"execution_id IN ({_RUNS})",
    "events": _EVENTS,
    "knowledge": _KNOWLEDGE,  #: An entry, a skill or a principle, and when and why it was accepted and ended.
    #: An entry that reached a run, `via` what and when.
    "knowledge_offers": f"execution_id IN ({_RUNS}) AND +entry_id IN ({_ENTRIES})",
    "knowledge_uses": f"execution_id IN ({_RUNS}) AND +entry_id IN ({_ENTRIES})",  #: An entry that a run used.
    "notices": f"id IN ({_ENTRIES})",
    "skill_files": f"entry_id IN ({_ENTRIES})",  #: A file of the skill `entry_id`.
    "skill_sets": "member_id = :member",  #: The `weight` of a member's skill, as it stood `at` that time.
    "sessions": "member_id = :member",  #: A CLI's session.
    #: A piece of a session's text, in the order of `seq`.
    "passages": "session_id IN (SELECT id FROM sessions WHERE member_id = :member)",
}


def has_rows(store: Store, table: str) -> bool:
    return bool(store.value(f"SELECT 1 FROM {table} LIMIT 1"))


def drop_notices(store: Store) -> None:
    store.execute("DELETE FROM notices")


def end_firings(store: Store, reason: str) -> None:
    store.execute(
        "UPDATE firings SET outcome = 'skipped', cause = 'missed', reason = ? WHERE stage = 'checking'", reason
    )
    store.execute("UPDATE firings SET stage = NULL WHERE stage IN ('checking', 'tidying')")


@contextmanager
def grouped(items: Iterable[tuple[str, str, str]]) -> Iterator[Callable[[str, str], Iterator[str]]]:
    """Texts by their owner and part. A temporary file sorts them without holding them in memory."""
    with closing(sqlite3.connect("")) as db:
        db.executescript("CREATE TABLE items (owner, part, text); CREATE INDEX sections ON items (owner, part)")
        db.executemany("INSERT INTO items VALUES (?, ?, ?)", items)
        select = "SELECT text FROM items WHERE owner = ? AND part = ? ORDER BY rowid"
        yield lambda owner, part: (text for (text,) in db.execute(select, (owner, part)))


def was_imported(store: Store) -> bool:
    return bool(store.value("SELECT 1 FROM events WHERE type = 'home.imported' LIMIT 1"))
