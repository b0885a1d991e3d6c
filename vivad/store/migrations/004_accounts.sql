CREATE TABLE holds (
    id TEXT PRIMARY KEY, reason TEXT NOT NULL, detail TEXT NOT NULL, engine TEXT NOT NULL, execution_id TEXT NOT NULL,
    since TEXT NOT NULL, until TEXT, strikes INTEGER NOT NULL, login TEXT
);

CREATE TABLE addresses (id TEXT PRIMARY KEY, hop TEXT NOT NULL);

CREATE INDEX executions_paid ON executions (finished_at, cost_usd) WHERE cost_usd > 0 AND settled;
CREATE INDEX executions_presumed ON executions (finished_at) WHERE json_extract(accounting, '$.presumed_usd') > 0 AND settled;
