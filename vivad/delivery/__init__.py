"""Issues in and pull requests out, through `gh`; and the owner's delivery of a task."""
