-- How git last showed a worktree's work. A write run empties it.
ALTER TABLE worktrees ADD COLUMN seen TEXT;
