"""Time: when schedules fire, deadlines ring and the queue may work."""
