"""SQLite, its migrations and the journal. The one writer."""
