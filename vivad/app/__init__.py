"""The daemon's start, and the wiring that builds it."""
