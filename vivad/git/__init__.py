"""Git repositories, and the worktrees that Viva keeps in them."""
