-- Where a task was asked for, and the owner's branch that its work goes to.
ALTER TABLE tasks ADD COLUMN origin TEXT;
ALTER TABLE worktrees ADD COLUMN link TEXT;
ALTER TABLE repositories ADD COLUMN branch_prefix TEXT;
CREATE INDEX tasks_adopted ON tasks (status) WHERE status = 'open' AND json_extract(origin, '$.adopted');
