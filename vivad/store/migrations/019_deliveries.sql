-- A delivery in one repository, from before it begins until a day after it has ended.
CREATE TABLE deliveries (
    id TEXT PRIMARY KEY, request TEXT NOT NULL, at TEXT NOT NULL, state TEXT NOT NULL, repository TEXT NOT NULL,
    parts TEXT NOT NULL, push TEXT, advance TEXT, pull TEXT, clears INTEGER NOT NULL, failure TEXT
);

-- Pushes since the last that is known to have arrived. Each may have, so Viva may overwrite these too.
CREATE TABLE tried_pushes (repository TEXT, branch TEXT, commit_id TEXT, PRIMARY KEY (repository, branch, commit_id));
