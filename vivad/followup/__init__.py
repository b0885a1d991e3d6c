"""What makes the next run of a task."""
