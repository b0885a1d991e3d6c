"""The names of the branches that Viva makes."""


def is_tasks_branch(name: str) -> bool:
    """With or without the repository's prefix."""
    return name.startswith("viva/") or "/viva/" in name
