"""How an agent CLI is started: its arguments, settings, login and keys, all from catalog data."""
