-- A column that is not a plain string or number holds JSON. Times are ISO 8601 in UTC.

CREATE TABLE events (
    seq INTEGER PRIMARY KEY, type TEXT NOT NULL, at TEXT NOT NULL, actor TEXT NOT NULL,
    task_id TEXT, execution_id TEXT, member_id TEXT, data TEXT NOT NULL
);
CREATE INDEX events_type ON events (type);
CREATE INDEX events_task ON events (task_id) WHERE task_id IS NOT NULL;
CREATE INDEX events_member ON events (member_id) WHERE member_id IS NOT NULL;
CREATE TRIGGER events_stay BEFORE DELETE ON events BEGIN SELECT RAISE(ABORT, 'the journal is append-only'); END;
CREATE TRIGGER events_fixed BEFORE UPDATE ON events BEGIN SELECT RAISE(ABORT, 'the journal is append-only'); END;
-- REPLACE deletes without firing the delete trigger, unless a connection turns recursive triggers on.
CREATE TRIGGER events_not_replaced BEFORE INSERT ON events WHEN EXISTS (SELECT 1 FROM events WHERE seq = new.seq)
BEGIN SELECT RAISE(ABORT, 'the journal is append-only'); END;

CREATE TABLE replies (id TEXT PRIMARY KEY, at TEXT NOT NULL, digest TEXT NOT NULL, result BLOB NOT NULL);
CREATE INDEX replies_at ON replies (at);

CREATE TABLE settings (id TEXT PRIMARY KEY, value TEXT NOT NULL);

CREATE TABLE members (
    id TEXT PRIMARY KEY, name TEXT NOT NULL UNIQUE, role TEXT NOT NULL, engine TEXT NOT NULL,
    tools TEXT NOT NULL, notes TEXT NOT NULL, created_at TEXT NOT NULL
);

CREATE TABLE tasks (
    id TEXT PRIMARY KEY, workspace_id TEXT, project_id TEXT, title TEXT NOT NULL, kind TEXT NOT NULL,
    status TEXT NOT NULL, assignees TEXT NOT NULL, work_location TEXT, repositories TEXT NOT NULL, github TEXT,
    outputs TEXT NOT NULL, unfinished TEXT NOT NULL, parent_id TEXT REFERENCES tasks, grant_id TEXT,
    schedule_id TEXT, problem TEXT, created_at TEXT NOT NULL, closed_at TEXT, intent TEXT NOT NULL
);
CREATE INDEX tasks_status ON tasks (status);
CREATE INDEX tasks_parent ON tasks (parent_id) WHERE parent_id IS NOT NULL;
CREATE INDEX tasks_grant ON tasks (grant_id) WHERE grant_id IS NOT NULL;
CREATE INDEX tasks_schedule ON tasks (schedule_id, status) WHERE schedule_id IS NOT NULL;
CREATE INDEX tasks_project ON tasks (project_id) WHERE project_id IS NOT NULL;
CREATE INDEX tasks_workspace ON tasks (workspace_id) WHERE workspace_id IS NOT NULL;
CREATE INDEX tasks_problem ON tasks (created_at) WHERE problem IS NOT NULL;

CREATE TABLE queue (
    id TEXT PRIMARY KEY, task_id TEXT NOT NULL REFERENCES tasks, member_id TEXT NOT NULL REFERENCES members,
    mode TEXT NOT NULL, options TEXT NOT NULL, passed TEXT, request TEXT NOT NULL, grant_id TEXT, writes TEXT,
    continues TEXT, context TEXT NOT NULL, queued_at TEXT NOT NULL, launching TEXT
);
CREATE INDEX queue_task ON queue (task_id);

CREATE TABLE executions (
    id TEXT PRIMARY KEY, task_id TEXT NOT NULL REFERENCES tasks, workspace_id TEXT, project_id TEXT,
    member_id TEXT NOT NULL REFERENCES members, role TEXT NOT NULL, engine TEXT NOT NULL, tool TEXT NOT NULL,
    work_location TEXT NOT NULL, request TEXT NOT NULL, authority TEXT NOT NULL, sandbox TEXT NOT NULL,
    dispatch_id TEXT NOT NULL UNIQUE, account TEXT NOT NULL, reader TEXT, options TEXT NOT NULL, passed TEXT,
    writes TEXT, checkouts TEXT NOT NULL, continues TEXT, resumed INTEGER NOT NULL, offered TEXT NOT NULL,
    variables TEXT NOT NULL, output_path TEXT NOT NULL, status TEXT NOT NULL, settled INTEGER NOT NULL, pid INTEGER, pgid INTEGER,
    pid_start TEXT, boot_id TEXT NOT NULL, started_at TEXT NOT NULL, finished_at TEXT, waited REAL NOT NULL, waiting_since REAL,
    clock_skew REAL NOT NULL, refusals INTEGER NOT NULL, stopped_by TEXT, lingered INTEGER NOT NULL, exit_code INTEGER, summary TEXT,
    failure_reason TEXT, detail TEXT, attention TEXT NOT NULL, question TEXT, session_id TEXT, usage TEXT,
    cost_usd REAL, accounting TEXT NOT NULL, evidence TEXT NOT NULL, changed INTEGER, "check" TEXT
);
CREATE INDEX executions_task ON executions (task_id);
CREATE INDEX executions_member ON executions (member_id);
CREATE INDEX executions_member_status ON executions (member_id, status);
CREATE INDEX executions_status ON executions (status);
CREATE INDEX executions_finished ON executions (finished_at);
CREATE INDEX executions_unsettled ON executions (settled) WHERE NOT settled;
CREATE INDEX executions_project ON executions (project_id) WHERE project_id IS NOT NULL;
CREATE INDEX executions_workspace ON executions (workspace_id) WHERE workspace_id IS NOT NULL;
CREATE TRIGGER executions_attribution BEFORE UPDATE OF id, task_id, workspace_id, project_id, member_id, role, engine,
    tool, work_location, request, authority, sandbox ON executions
BEGIN SELECT RAISE(ABORT, 'attribution is fixed at launch'); END;
CREATE TRIGGER executions_end_once BEFORE UPDATE OF status ON executions
WHEN old.status != 'running' AND new.status != old.status
BEGIN SELECT RAISE(ABORT, 'a finished execution keeps its status'); END;
CREATE TRIGGER executions_stay BEFORE DELETE ON executions BEGIN SELECT RAISE(ABORT, 'executions are kept'); END;

CREATE TABLE notices (
    id TEXT PRIMARY KEY, kind TEXT NOT NULL, text TEXT NOT NULL, hint TEXT NOT NULL, task_id TEXT, member_id TEXT,
    at TEXT NOT NULL
);
CREATE INDEX notices_task ON notices (task_id);
CREATE INDEX notices_order ON notices (kind = 'failure', at DESC);

CREATE TABLE grants (
    id TEXT PRIMARY KEY, source TEXT NOT NULL, grantee TEXT NOT NULL REFERENCES members,
    task_id TEXT NOT NULL REFERENCES tasks, actions TEXT NOT NULL, mode_max TEXT NOT NULL,
    delegated_from TEXT REFERENCES grants, reason TEXT NOT NULL, max_runs INTEGER, max_cost REAL, expires_at TEXT,
    created_at TEXT NOT NULL, revoked_at TEXT
);
CREATE INDEX grants_task ON grants (task_id, grantee);
CREATE INDEX grants_parent ON grants (delegated_from) WHERE delegated_from IS NOT NULL;
CREATE TRIGGER grants_stay BEFORE DELETE ON grants BEGIN SELECT RAISE(ABORT, 'grants are append-only'); END;
CREATE TRIGGER grants_fixed BEFORE UPDATE OF id, source, grantee, task_id, actions, mode_max, delegated_from, reason,
    max_runs, max_cost, expires_at, created_at ON grants
BEGIN SELECT RAISE(ABORT, 'grants are append-only'); END;
CREATE TRIGGER grants_stay_revoked BEFORE UPDATE OF revoked_at ON grants WHEN old.revoked_at IS NOT NULL
BEGIN SELECT RAISE(ABORT, 'grants are append-only'); END;

-- One row for each grant that a dispatch counts against. `run` is 0 where only its cost counts.
CREATE TABLE charges (
    grant_id TEXT NOT NULL REFERENCES grants, dispatch_id TEXT NOT NULL, run INTEGER NOT NULL,
    PRIMARY KEY (grant_id, dispatch_id)
) WITHOUT ROWID;
CREATE INDEX charges_dispatch ON charges (dispatch_id);

-- Running totals, so that `status` costs the same at any size of history.
CREATE TABLE counts (id TEXT PRIMARY KEY, n INTEGER NOT NULL) WITHOUT ROWID;
INSERT INTO counts VALUES ('running', 0), ('completed', 0), ('failed', 0), ('stopped', 0), ('exited', 0),
    ('unknown', 0), ('open_tasks', 0), ('closed_tasks', 0), ('attention', 0);
CREATE TRIGGER count_execution AFTER INSERT ON executions
BEGIN UPDATE counts SET n = n + 1 WHERE id = new.status; END;
CREATE TRIGGER recount_execution AFTER UPDATE OF status ON executions
BEGIN UPDATE counts SET n = n - 1 WHERE id = old.status; UPDATE counts SET n = n + 1 WHERE id = new.status; END;
CREATE TRIGGER count_task AFTER INSERT ON tasks
BEGIN UPDATE counts SET n = n + 1 WHERE id = new.status || '_tasks'; END;
CREATE TRIGGER recount_task AFTER UPDATE OF status ON tasks
BEGIN
    UPDATE counts SET n = n - 1 WHERE id = old.status || '_tasks';
    UPDATE counts SET n = n + 1 WHERE id = new.status || '_tasks';
END;
CREATE TRIGGER count_notice AFTER INSERT ON notices BEGIN UPDATE counts SET n = n + 1 WHERE id = 'attention'; END;
CREATE TRIGGER uncount_notice AFTER DELETE ON notices BEGIN UPDATE counts SET n = n - 1 WHERE id = 'attention'; END;
