"""Records and pure rules. No I/O."""
