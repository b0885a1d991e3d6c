"""The far side: what a machine does for the first machine of its pool."""
