"""The daemon's part of the chats: who is paired, what came in, and what is to go out."""
