"""What a run may see, write and inherit, in terms of the supervisor's rules."""
