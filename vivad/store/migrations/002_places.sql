CREATE TABLE workspaces (
    id TEXT PRIMARY KEY, name TEXT NOT NULL UNIQUE, path TEXT, is_git INTEGER NOT NULL, "current" INTEGER NOT NULL,
    last_opened_at TEXT
);

CREATE TABLE projects (
    id TEXT PRIMARY KEY, name TEXT NOT NULL UNIQUE, workspace_id TEXT NOT NULL REFERENCES workspaces,
    repositories TEXT NOT NULL
);

CREATE TABLE repositories (
    id TEXT PRIMARY KEY, path TEXT NOT NULL UNIQUE, setup TEXT, "check" TEXT, ports INTEGER,
    allow_write TEXT NOT NULL, allow_socket TEXT NOT NULL, pass_env TEXT NOT NULL, setup_env TEXT NOT NULL, passed TEXT
);

CREATE TABLE worktrees (
    id TEXT PRIMARY KEY, task_id TEXT NOT NULL REFERENCES tasks, variant TEXT, picked INTEGER NOT NULL,
    repository TEXT NOT NULL, path TEXT NOT NULL, branch TEXT NOT NULL, mode TEXT NOT NULL, base TEXT NOT NULL,
    base_ref TEXT NOT NULL, note TEXT, asked_base TEXT, "after" TEXT NOT NULL, set_up INTEGER NOT NULL,
    created_at TEXT NOT NULL, removed_at TEXT, result TEXT, recovery TEXT
);
CREATE INDEX worktrees_task ON worktrees (task_id);
CREATE INDEX worktrees_kept ON worktrees (removed_at) WHERE removed_at IS NULL;
CREATE UNIQUE INDEX worktrees_live ON worktrees (path) WHERE removed_at IS NULL;

CREATE INDEX tasks_repository ON tasks (iif(json_array_length(repositories) > 1, '', json_extract(repositories, '$[0]')))
    WHERE repositories != '[]';
CREATE INDEX executions_repository
    ON executions (iif(json_array_length(checkouts) > 1, '', json_extract(checkouts, '$[0].repository')))
    WHERE checkouts != '[]';
