"""Driving the daemon of another machine, through OpenSSH."""
