"""The processes of a pool that speak to Temporal: the keeper on the first machine, and a worker on each other."""
