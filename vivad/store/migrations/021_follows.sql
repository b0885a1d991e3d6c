-- Pull requests that were delivered with --follow, one for each worktree.
CREATE TABLE follows (
    id TEXT PRIMARY KEY, task_id TEXT NOT NULL, variant TEXT, active INTEGER NOT NULL, asked TEXT NOT NULL,
    hosted TEXT NOT NULL, number INTEGER NOT NULL, remote TEXT NOT NULL, branch TEXT NOT NULL, delivered TEXT NOT NULL,
    pushed TEXT NOT NULL, handled TEXT NOT NULL, refused TEXT, told TEXT
);
CREATE INDEX active_follows ON follows (task_id) WHERE active;
