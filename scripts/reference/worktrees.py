"""What happens in git around a run, from the modules that do it."""

from collections.abc import Iterator

from reference.comments import explanation
from vivad.git import access, bases, checkouts, inspection, leftovers, objects, own_objects, returning, stashes

_SECTIONS = {
    "The base": [bases],
    "A new worktree": [checkouts],
    "Committing": [access],
    "The commit that is judged": [returning, own_objects],
    "The stash": [stashes],
    "Your history": [objects],
    "After a run": [inspection, leftovers],
}


def page() -> Iterator[str]:
    yield "# Worktrees and git"
    yield "The details behind [preparing a repository](../guides/repository.md)."
    for heading, modules in _SECTIONS.items():
        yield f"## {heading}"
        yield from map(explanation, modules)
