-- The commit that a worktree would deliver, what the integration found, and the commit that the owner approved.
ALTER TABLE worktrees ADD COLUMN candidate TEXT;
ALTER TABLE worktrees ADD COLUMN proof TEXT;
ALTER TABLE worktrees ADD COLUMN approved TEXT;
