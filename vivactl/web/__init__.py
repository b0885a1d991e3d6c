"""The web view: the report as a live page, in a process of its own."""
