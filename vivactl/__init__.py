"""The client of Viva. It talks to the daemon through the socket."""

__version__ = "0.1.0"
