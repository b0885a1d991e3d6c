-- A run gets a spec, a phase, a stop and a result, and a check becomes a record. Generated columns serve queries.
-- The rows that refer to executions are without them for a moment.
PRAGMA defer_foreign_keys = ON;
CREATE INDEX knowledge_uses_execution ON knowledge_uses (execution_id);
CREATE TEMP TABLE old_executions AS SELECT rowid AS n, *, instr(attention, '"check_pending"') AS pending FROM executions;
CREATE TEMP TABLE old_queue AS SELECT rowid AS n, *, json_object(
    'member_id', member_id, 'mode', mode, 'options', json(options), 'request', json(request), 'context', json(context),
    'passed', passed, 'writes', writes, 'continues', continues
) AS spec FROM queue;
DROP TABLE executions;
DROP TABLE queue;

CREATE TABLE queue (
    id TEXT PRIMARY KEY, task_id TEXT NOT NULL REFERENCES tasks, spec TEXT NOT NULL, grant_id TEXT,
    queued_at TEXT NOT NULL, phase TEXT NOT NULL, launching TEXT,
    member_id TEXT AS (json_extract(spec, '$.member_id')) STORED REFERENCES members,
    continues TEXT AS (json_extract(spec, '$.continues')), options TEXT AS (json_extract(spec, '$.options'))
);
INSERT INTO queue (rowid, id, task_id, spec, grant_id, queued_at, phase, launching)
SELECT n, id, task_id, spec, grant_id, queued_at, iif(launching IS NULL, 'queued', 'launching'),
    json_set(launching, '$.spec', json(spec), '$.handle', json_object('boot', json_extract(launching, '$.boot_id')))
FROM old_queue;
CREATE INDEX queue_task ON queue (task_id);

CREATE TABLE executions (
    id TEXT PRIMARY KEY, task_id TEXT NOT NULL REFERENCES tasks, workspace_id TEXT, project_id TEXT,
    member_id TEXT NOT NULL REFERENCES members, phase TEXT NOT NULL, status TEXT NOT NULL,
    settled INTEGER AS (phase = 'done') STORED, succeeded INTEGER AS (json_extract(result, '$.kind') IS 'succeeded') STORED,
    request TEXT AS (json_extract(spec, '$.request')) STORED, writes TEXT AS (json_extract(spec, '$.writes')) STORED,
    continues TEXT AS (json_extract(spec, '$.continues')) STORED,
    role TEXT NOT NULL, engine TEXT NOT NULL, tool TEXT NOT NULL, work_location TEXT NOT NULL, authority TEXT NOT NULL,
    sandbox TEXT NOT NULL, dispatch_id TEXT NOT NULL UNIQUE, account TEXT NOT NULL, reader TEXT, checkouts TEXT NOT NULL,
    resumed INTEGER NOT NULL, offered TEXT NOT NULL, variables TEXT NOT NULL, output_path TEXT NOT NULL,
    started_at TEXT NOT NULL, clock_skew REAL NOT NULL, waited REAL NOT NULL, waiting_since REAL, refusals INTEGER NOT NULL,
    finished_at TEXT, exit_code INTEGER, failure_reason TEXT, detail TEXT, question TEXT, summary TEXT, session_id TEXT,
    usage TEXT, cost_usd REAL, accounting TEXT NOT NULL, evidence TEXT NOT NULL, changed INTEGER, attention TEXT NOT NULL,
    handle TEXT, stop TEXT, result TEXT, spec TEXT NOT NULL
);
INSERT INTO executions (
    rowid, id, task_id, workspace_id, project_id, member_id, status, role, engine, tool, work_location, authority, sandbox,
    dispatch_id, account, reader, checkouts, resumed, offered, variables, output_path, started_at, clock_skew, waited,
    waiting_since, refusals, finished_at, exit_code, failure_reason, detail, question, summary, session_id, usage, cost_usd,
    accounting, evidence, changed, phase, attention, handle, stop, result, spec
) SELECT
    n, id, task_id, workspace_id, project_id, member_id, status, role, engine, tool, work_location, authority, sandbox,
    dispatch_id, account, reader, checkouts, resumed, offered, variables, output_path, started_at, clock_skew, waited,
    waiting_since, refusals, finished_at, exit_code, failure_reason, detail, question, summary, session_id, usage, cost_usd,
    json_insert(accounting, '$.priced_by', NULL), evidence, changed,
    CASE WHEN settled THEN 'done' WHEN pending THEN 'checking' ELSE 'running' END,
    -- One that was imported during its check was settled with the check still pending.
    CASE WHEN NOT pending THEN attention WHEN settled THEN replace(attention, 'check_pending', 'outcome_unknown')
        ELSE (SELECT json_group_array(value) FROM json_each(attention) WHERE value != 'check_pending') END,
    json_object('boot', boot_id, 'pid', pid, 'start', pid_start),
    -- On a settled run that somebody stopped, a failure reason came from its output and not from the stop.
    iif(status = 'stopped', json_object(
        'by', coalesce(stopped_by, 'viva'), 'reason', iif(stopped_by = 'viva' AND NOT lingered, failure_reason, NULL),
        'lingered', json(iif(lingered, 'true', 'false')),
        'on_request', json(iif(NOT lingered AND (stopped_by != 'viva' OR failure_reason IS NULL), 'true', 'false'))
    ), NULL),
    CASE WHEN NOT settled THEN NULL
        WHEN pending OR status IN ('exited', 'unknown') THEN json_object('kind', 'lost')
        WHEN status = 'stopped' AND NOT lingered AND (stopped_by != 'viva' OR failure_reason IS NULL)
            THEN json_object('kind', 'cancelled', 'by', coalesce(stopped_by, 'viva'))
        WHEN status = 'failed' OR failure_reason IS NOT NULL OR attention NOT IN ('[]', '["question"]')
            THEN json_object('kind', 'failed', 'detail', detail, 'reason', coalesce(
                failure_reason, (SELECT value FROM json_each(attention) WHERE value != 'question'), 'exit_code'))
        WHEN attention != '[]' THEN json_object('kind', 'needs_input', 'question', coalesce(question, ''))
        ELSE json_object('kind', 'succeeded') END,
    json_object(
        'member_id', member_id, 'mode', json_extract(work_location, '$.mode'), 'options', json(options),
        'request', json(request), 'passed', passed, 'writes', writes, 'continues', continues)
FROM old_executions;

CREATE TABLE checks (
    id TEXT PRIMARY KEY, task_id TEXT NOT NULL REFERENCES tasks, execution_id TEXT UNIQUE REFERENCES executions,
    "commit" TEXT, command TEXT NOT NULL, output_path TEXT NOT NULL, started_at TEXT NOT NULL, deadline TEXT,
    clock_skew REAL NOT NULL, result TEXT, exit_code INTEGER, output_tail TEXT
);
INSERT INTO checks SELECT
    'c' || substr(id, 2), task_id, id, json_extract(evidence, '$[0].head'), json_extract("check", '$.command'),
    substr(output_path, 1, length(output_path) - length('output.log')) || 'check/output.log',
    coalesce(iif(settled, NULL, (SELECT at FROM events
        WHERE task_id = old.task_id AND +type = 'check.started' AND execution_id = old.id)), finished_at, started_at),
    NULL, clock_skew, CASE json_extract("check", '$.passed') WHEN 1 THEN 'passed' WHEN 0 THEN 'failed' END,
    json_extract("check", '$.exit_code'), json_extract("check", '$.output_tail')
FROM old_executions AS old WHERE pending OR json_extract("check", '$.passed') IS NOT NULL;
CREATE INDEX checks_task ON checks (task_id);
DROP TABLE old_executions;
DROP TABLE old_queue;

ALTER TABLE tasks ADD COLUMN dropped TEXT;
UPDATE tasks SET dropped = CASE
    WHEN problem GLOB 'cancelled: stopped by *' THEN json_object('kind', 'cancelled', 'by', substr(problem, 23))
    WHEN problem GLOB 'cancelled*' THEN json_object('kind', 'cancelled', 'by', 'viva')
    ELSE json_object('kind', 'failed', 'reason', 'not_started', 'detail', problem) END
WHERE problem IS NOT NULL;

CREATE INDEX executions_task ON executions (task_id);
CREATE INDEX executions_member ON executions (member_id);
CREATE INDEX executions_member_status ON executions (member_id, status);
CREATE INDEX executions_status ON executions (status);
CREATE INDEX executions_finished ON executions (finished_at);
CREATE INDEX executions_unsettled ON executions (settled) WHERE NOT settled;
CREATE INDEX executions_project ON executions (project_id) WHERE project_id IS NOT NULL;
CREATE INDEX executions_workspace ON executions (workspace_id) WHERE workspace_id IS NOT NULL;
CREATE INDEX executions_repository
    ON executions (iif(json_array_length(checkouts) > 1, '', json_extract(checkouts, '$[0].repository')))
    WHERE checkouts != '[]';
CREATE INDEX executions_paid ON executions (finished_at, cost_usd) WHERE cost_usd > 0 AND settled;
CREATE INDEX executions_presumed ON executions (finished_at) WHERE json_extract(accounting, '$.presumed_usd') > 0 AND settled;
CREATE TRIGGER executions_attribution BEFORE UPDATE OF id, task_id, workspace_id, project_id, member_id, role, engine,
    tool, work_location, spec, authority, sandbox ON executions
BEGIN SELECT RAISE(ABORT, 'attribution is fixed at launch'); END;
CREATE TRIGGER executions_end_once BEFORE UPDATE OF status, phase, result ON executions
WHEN old.status != 'running' AND new.status != old.status
    OR old.phase = 'done' AND (new.phase != 'done' OR new.result IS NOT old.result)
BEGIN SELECT RAISE(ABORT, 'a finished execution keeps its status and its result'); END;
CREATE TRIGGER executions_stay BEFORE DELETE ON executions BEGIN SELECT RAISE(ABORT, 'executions are kept'); END;
CREATE TRIGGER count_execution AFTER INSERT ON executions
BEGIN UPDATE counts SET n = n + 1 WHERE id = new.status; END;
CREATE TRIGGER recount_execution AFTER UPDATE OF status ON executions
BEGIN UPDATE counts SET n = n - 1 WHERE id = old.status; UPDATE counts SET n = n + 1 WHERE id = new.status; END;
