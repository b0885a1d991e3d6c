"""Roles, engines and workers: what ships, what the owner changed, and what is installed."""
