"""The client of Viva. It talks to the daemon through the socket."""
