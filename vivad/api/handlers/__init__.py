"""The command table: one module for each noun. Every module here is loaded when the daemon starts."""
