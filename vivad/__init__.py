"""The daemon of Viva: it schedules and supervises the runs of a team of AI members."""
