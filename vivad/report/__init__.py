"""The morning report: what the night left, from the records and from git."""
