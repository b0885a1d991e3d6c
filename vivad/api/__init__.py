"""The sockets, who is calling, the command table and the one gate."""
