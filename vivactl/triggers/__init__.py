"""The process that takes requests for the triggers. It has a port of its own, so it can be exposed alone."""
