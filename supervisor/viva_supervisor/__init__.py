"""Processes only: launch, confine, watch, adopt, stop. Knows no task or member."""
