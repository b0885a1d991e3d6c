"""The client for agents that speak the Agent Client Protocol. It runs inside the run, so it outlives the daemon."""
