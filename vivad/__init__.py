"""The daemon of Viva: it schedules and supervises the runs of a team of AI members."""

__version__ = "0.2.0.dev0"
