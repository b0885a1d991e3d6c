"""The process of a chat: one conversation, and an adapter for each service."""
