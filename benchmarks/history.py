"""A long history, made by copying the rows of a few real runs."""

import sqlite3
from contextlib import closing

_NUMBERS = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < ?)"
_TASK, _EXECUTION = "printf('t%06d', i)", "printf('x%06d', i)"
# One run a minute, up to two days ago.
_THEN = "strftime('%Y-%m-%dT%H:%M:%f+00:00', 'now', '-2 days', printf('-%d minutes', {runs} - i))"


def add_history(viva, runs, events_each=10):
    """Restarts the daemon. One run in fifty failed, and nine tasks in ten are closed."""
    model = viva.finish("echo A summary of what the run did.")
    viva.kill()
    then = _THEN.format(runs=runs)
    with closing(sqlite3.connect(viva.home / "vivad.db")) as db, db:

        def copy(table, where, **changed):
            columns = [name for _, name, *_ in db.execute(f"PRAGMA table_info({table})") if name != "seq"]
            values = ", ".join(changed.get(name, f'"{name}"') for name in columns)
            listed = ", ".join(f'"{name}"' for name in columns)
            db.execute(f"{_NUMBERS} INSERT INTO {table} ({listed}) SELECT {values} FROM n CROSS JOIN ({where})", [runs])

        task = f"SELECT * FROM tasks WHERE id = '{model['task_id']}'"
        copy("tasks", task, id=_TASK, status="iif(i % 10, 'closed', 'open')", created_at=then)
        copy(
            "executions",
            f"SELECT * FROM executions WHERE id = '{model['id']}'",
            id=_EXECUTION,
            task_id=_TASK,
            dispatch_id="'q' || i",
            status="iif(i % 50, 'completed', 'failed')",
            result="iif(i % 50, result, json_object('kind', 'failed', 'reason', 'exit_code'))",
            started_at=then,
            finished_at=then,
        )
        own = f"SELECT * FROM events WHERE task_id = '{model['task_id']}'"
        events = f"{' UNION ALL '.join([own] * events_each)} LIMIT {events_each}"
        copy("events", events, task_id=_TASK, execution_id=f"iif(execution_id IS NULL, NULL, {_EXECUTION})", at=then)
    return viva.start()
