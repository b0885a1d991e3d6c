CREATE TABLE desks (id TEXT PRIMARY KEY, path TEXT NOT NULL, server TEXT, tabs TEXT NOT NULL);

-- What the workbench opens with: the last folder and member chosen.
CREATE TABLE workbench_choices (id TEXT PRIMARY KEY, value TEXT NOT NULL);
