"""The place where a run happens: starting, watching and stopping its processes there."""
