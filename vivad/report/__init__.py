"""Telling the owner: the morning report, from the records and from git, and why things stand as they do."""
