"""The workbench. A frame, which is a throwaway tmux server, puts a Textual sidebar beside a client of the terminals."""
