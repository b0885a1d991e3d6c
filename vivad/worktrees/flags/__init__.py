"""What the owner should know about a task's commits before merging them."""
