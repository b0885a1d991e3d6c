-- The integration's attempts, and why a check that follows no run was made.
CREATE TABLE trials (
    id TEXT PRIMARY KEY, repository TEXT NOT NULL, "key" TEXT NOT NULL, "commit" TEXT NOT NULL, terms TEXT NOT NULL,
    passed TEXT, caches TEXT, tasks TEXT NOT NULL, started_at TEXT NOT NULL, result TEXT, command TEXT,
    exit_code INTEGER, output_path TEXT, output_tail TEXT
);
CREATE INDEX trials_key ON trials ("key");
CREATE INDEX trials_started ON trials (started_at);
ALTER TABLE checks ADD COLUMN purpose TEXT NOT NULL DEFAULT 'run';
CREATE INDEX checks_unfinished ON checks (purpose) WHERE result IS NULL;
