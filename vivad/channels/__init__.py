"""The processes of the web view, the chats and the other channels."""
