"""The terminals of the workbench, which live in a tmux server of their own and outlast the daemon."""
