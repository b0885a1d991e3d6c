"""`doctor --self-test`: what Viva promises of a run, tried on this machine."""
