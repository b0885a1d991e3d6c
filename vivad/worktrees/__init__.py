"""Where work happens: projects, repositories and the worktrees of tasks."""
