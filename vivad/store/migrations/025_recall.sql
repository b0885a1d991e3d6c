-- A principle may be the team's. The rows that refer to entries are without them for a moment.
PRAGMA defer_foreign_keys = ON;
CREATE TEMP TABLE old_knowledge AS SELECT * FROM knowledge;
DROP TABLE knowledge;
CREATE TABLE knowledge (
    seq INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, kind TEXT NOT NULL, status TEXT NOT NULL, owner TEXT NOT NULL,
    member_id TEXT REFERENCES members, project_id TEXT, domain TEXT, counterpart TEXT, activity TEXT, name TEXT,
    author TEXT NOT NULL, source TEXT, supersedes TEXT, correction TEXT, created_at TEXT NOT NULL,
    accepted_at TEXT, accepted_for TEXT, ended_at TEXT, ended_for TEXT,
    provenance TEXT NOT NULL CHECK (provenance != ''), title TEXT NOT NULL, body TEXT NOT NULL,
    CHECK (owner = CASE kind WHEN 'project_knowledge' THEN coalesce(project_id, '') WHEN 'team_knowledge' THEN 'team'
        WHEN 'skill' THEN 'team' WHEN 'principle' THEN coalesce(member_id, 'team') ELSE coalesce(member_id, '') END),
    CHECK ((kind = 'skill') = (name IS NOT NULL))
);
INSERT INTO knowledge SELECT * FROM old_knowledge;
DROP TABLE old_knowledge;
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

-- Traditional Chinese is indexed as Simplified. An index that holds none stays as it is.
INSERT INTO knowledge_index (knowledge_index) SELECT 'delete-all'
WHERE EXISTS (SELECT 1 FROM knowledge WHERE is_traditional(coalesce(name, '') || ' ' || title || ' ' || body));
INSERT INTO knowledge_index (rowid, owner, title, body)
SELECT seq, char(57344) || owner, indexed(coalesce(name, '') || ' ' || title), indexed(body) FROM knowledge
WHERE seq NOT IN (SELECT id FROM knowledge_index_docsize) ORDER BY seq;
INSERT INTO passages_index (passages_index) SELECT 'delete-all'
WHERE EXISTS (SELECT 1 FROM sessions WHERE is_traditional(title))
    OR EXISTS (SELECT 1 FROM passages WHERE is_traditional(text));
INSERT INTO passages_index (rowid, owner, title, body)
SELECT seq, char(57344) || member_id,
    indexed(iif(seq = (SELECT min(seq) FROM passages WHERE session_id = sessions.id), title, '')), indexed(text)
FROM passages JOIN sessions ON sessions.id = session_id
WHERE seq NOT IN (SELECT id FROM passages_index_docsize) ORDER BY seq;
