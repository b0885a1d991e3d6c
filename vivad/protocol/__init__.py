"""Commands, replies and events, as types that the daemon and its clients share."""
