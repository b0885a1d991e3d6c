"""Timers, background work, other programs and private files."""
