"""The one way out of a fenced job: a process of its own, which outlives the daemon. Knows no task or member."""
