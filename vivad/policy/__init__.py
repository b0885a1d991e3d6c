"""What may start, and when: grants, budgets, holds, limits and dependencies."""
