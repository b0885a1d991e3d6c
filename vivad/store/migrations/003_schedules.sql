CREATE TABLE schedules (
    id TEXT PRIMARY KEY, name TEXT NOT NULL UNIQUE, member_id TEXT NOT NULL REFERENCES members, rule TEXT NOT NULL,
    status TEXT NOT NULL, paused_for TEXT, failures INTEGER NOT NULL, through TEXT NOT NULL, next_at TEXT,
    created_at TEXT NOT NULL, kind TEXT NOT NULL, project_id TEXT, passed TEXT, terms TEXT NOT NULL
);
CREATE INDEX schedules_next ON schedules (next_at) WHERE status = 'active';
CREATE INDEX schedules_through ON schedules (through) WHERE status = 'active';

-- Firings outlive their schedule.
CREATE TABLE firings (
    id TEXT PRIMARY KEY, schedule_id TEXT NOT NULL, schedule TEXT NOT NULL, due_at TEXT NOT NULL, last_due_at TEXT,
    count INTEGER NOT NULL, at TEXT NOT NULL, outcome TEXT NOT NULL, cause TEXT, reason TEXT, stage TEXT,
    task_id TEXT REFERENCES tasks, result TEXT
);
CREATE INDEX firings_schedule ON firings (schedule_id);
CREATE INDEX firings_started ON firings (schedule_id) WHERE task_id IS NOT NULL;
CREATE INDEX firings_stage ON firings (schedule_id) WHERE stage IS NOT NULL;
CREATE INDEX firings_task ON firings (task_id) WHERE task_id IS NOT NULL;
CREATE INDEX firings_skipped ON firings (at) WHERE outcome = 'skipped';
CREATE TRIGGER firings_stay BEFORE DELETE ON firings BEGIN SELECT RAISE(ABORT, 'firings are kept'); END;

INSERT INTO counts VALUES ('schedules', 0);
CREATE TRIGGER count_schedule AFTER INSERT ON schedules
BEGIN UPDATE counts SET n = n + (new.status = 'active') WHERE id = 'schedules'; END;
CREATE TRIGGER recount_schedule AFTER UPDATE OF status ON schedules
BEGIN UPDATE counts SET n = n + (new.status = 'active') - (old.status = 'active') WHERE id = 'schedules'; END;
CREATE TRIGGER uncount_schedule AFTER DELETE ON schedules
BEGIN UPDATE counts SET n = n - (old.status = 'active') WHERE id = 'schedules'; END;
