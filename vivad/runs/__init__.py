"""From a request to an outcome: the queue, the launch and the end of a run."""
