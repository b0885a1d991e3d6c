-- `seq` is the row's number in the full-text index; unlike a bare rowid, it survives VACUUM.
CREATE TABLE knowledge (
    seq INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, kind TEXT NOT NULL, status TEXT NOT NULL, owner TEXT NOT NULL,
    member_id TEXT REFERENCES members, project_id TEXT, domain TEXT, counterpart TEXT, activity TEXT, name TEXT,
    author TEXT NOT NULL, source TEXT, supersedes TEXT, correction TEXT, created_at TEXT NOT NULL,
    accepted_at TEXT, accepted_for TEXT, ended_at TEXT, ended_for TEXT,
    provenance TEXT NOT NULL CHECK (provenance != ''), title TEXT NOT NULL, body TEXT NOT NULL,
    CHECK (owner = CASE kind WHEN 'project_knowledge' THEN coalesce(project_id, '') WHEN 'team_knowledge' THEN 'team'
        WHEN 'skill' THEN 'team' ELSE coalesce(member_id, '') END),
    CHECK ((kind = 'skill') = (name IS NOT NULL))
);
CREATE INDEX knowledge_owner ON knowledge (owner, status);
CREATE INDEX knowledge_status ON knowledge (status);
CREATE INDEX knowledge_kind ON knowledge (kind, status);
CREATE INDEX knowledge_principles ON knowledge (owner) WHERE kind = 'principle' AND status = 'active';
CREATE INDEX knowledge_source ON knowledge (source) WHERE source IS NOT NULL;
CREATE INDEX knowledge_supersedes ON knowledge (supersedes) WHERE supersedes IS NOT NULL;
CREATE UNIQUE INDEX knowledge_skill ON knowledge (name) WHERE name IS NOT NULL AND status = 'active';
CREATE TRIGGER knowledge_stays BEFORE DELETE ON knowledge BEGIN SELECT RAISE(ABORT, 'knowledge is append-only'); END;
CREATE TRIGGER knowledge_fixed BEFORE UPDATE OF seq, id, kind, owner, member_id, project_id, domain, counterpart,
    activity, name, author, source, supersedes, correction, created_at, provenance, title, body ON knowledge
BEGIN SELECT RAISE(ABORT, 'knowledge is append-only'); END;
CREATE TRIGGER knowledge_moves_on BEFORE UPDATE ON knowledge
WHEN old.status || ' ' || new.status NOT IN
    ('proposed active', 'proposed rejected', 'active superseded', 'active retracted')
BEGIN SELECT RAISE(ABORT, 'knowledge is append-only'); END;
CREATE VIRTUAL TABLE knowledge_index USING fts5 (
    owner, title, body, content = '', tokenize = 'porter unicode61 remove_diacritics 2'
);

CREATE TABLE knowledge_offers (
    entry_id TEXT NOT NULL REFERENCES knowledge (id), execution_id TEXT NOT NULL REFERENCES executions,
    via TEXT NOT NULL, at TEXT NOT NULL, PRIMARY KEY (entry_id, execution_id)
) WITHOUT ROWID;
CREATE INDEX knowledge_offers_at ON knowledge_offers (entry_id, at);
CREATE INDEX knowledge_offers_execution ON knowledge_offers (execution_id);
CREATE TABLE knowledge_uses (
    entry_id TEXT NOT NULL REFERENCES knowledge (id), execution_id TEXT NOT NULL REFERENCES executions,
    via TEXT NOT NULL, at TEXT NOT NULL, PRIMARY KEY (entry_id, execution_id)
) WITHOUT ROWID;

CREATE TABLE skill_files (
    entry_id TEXT NOT NULL REFERENCES knowledge (id), path TEXT NOT NULL, executable INTEGER NOT NULL,
    content BLOB NOT NULL, PRIMARY KEY (entry_id, path)
);

-- By name, so that a weight passes to a skill's next version. `weight` is as it stood at `at`.
CREATE TABLE skill_sets (
    member_id TEXT NOT NULL REFERENCES members, name TEXT NOT NULL, weight REAL NOT NULL, at TEXT NOT NULL,
    PRIMARY KEY (member_id, name)
) WITHOUT ROWID;

CREATE TABLE sessions (
    id TEXT PRIMARY KEY, member_id TEXT NOT NULL REFERENCES members, tool TEXT NOT NULL,
    execution_id TEXT REFERENCES executions, cli_session TEXT, source TEXT, title TEXT NOT NULL,
    started_at TEXT NOT NULL, offset INTEGER NOT NULL, length INTEGER NOT NULL, pending INTEGER NOT NULL
);
CREATE INDEX sessions_member ON sessions (member_id);
CREATE INDEX sessions_execution ON sessions (execution_id) WHERE execution_id IS NOT NULL;
CREATE INDEX sessions_cli ON sessions (cli_session) WHERE cli_session IS NOT NULL;
CREATE INDEX sessions_pending ON sessions (pending) WHERE pending;
CREATE TABLE passages (seq INTEGER PRIMARY KEY, session_id TEXT NOT NULL REFERENCES sessions, text TEXT NOT NULL);
CREATE INDEX passages_session ON passages (session_id);
CREATE VIRTUAL TABLE passages_index USING fts5 (
    owner, title, body, content = '', tokenize = 'porter unicode61 remove_diacritics 2'
);

CREATE INDEX events_requests ON events (json_extract(data, '$.id')) WHERE type = 'dispatch.queued';
