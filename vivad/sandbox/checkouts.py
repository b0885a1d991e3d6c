"""What a run sees of the owner's own checkouts: the one that it reads, and its repository's siblings."""

import os
from contextlib import suppress
from pathlib import Path

from viva_supervisor.rules import Rule
from vivad.git.ignored import ignored_and_included
from vivad.git.layout import git_dir
from vivad.model.errors import VivaError

# Each takes a mount, and the time grows with the square of the mounts, to about 0.4 s for 500.
_MANY, _MOST = 400, 2000
_COMPILED = ("__pycache__", ".pyc", ".o", ".obj", ".class", ".DS_Store")


async def ignored_rules(checkout: Path, opened: list[Path]) -> list[Rule]:
    """Hide the ignored files, except those that .worktreeinclude names or that lie in a path that the owner opened."""
    checkout = checkout.resolve()
    if any(checkout.is_relative_to(path) for path in opened) or not (checkout / ".git").exists():
        return []
    ignored, included = await ignored_and_included(checkout)
    # A link shows nothing by itself, and hiding it would hide what it leads to.
    hidden = [path for path in ignored if not path.is_symlink() and not any(map(path.is_relative_to, opened))]
    if len(hidden) > _MANY:
        hidden = [path for path in hidden if not path.name.endswith(_COMPILED)]
    if len(hidden) + len(included) > _MOST:
        raise VivaError(
            "TOO_LARGE",
            f"{checkout} has more than {_MOST} separate ignored files and folders, too many to hide from a run",
            f"Clean it, or let the run read them with --allow-read {checkout}.",
        )
    return [*(Rule(path, "hide") for path in hidden), *(Rule(p, "read") for p in included if not p.is_symlink())]


async def sibling_rules(sibling: Path, repository: Path, worktree: Path | None, opened: list[Path]) -> list[Rule]:
    rules = [Rule(sibling, "read")]
    if git_dir(sibling):
        rules += [Rule(sibling / ".git", "hide"), *await ignored_rules(sibling, opened)]
    if worktree:
        rules.append(Rule(link_sibling(sibling, repository, worktree), "read"))
    return rules


def link_sibling(sibling: Path, repository: Path, worktree: Path) -> Path:
    """Put a link where the worktree's files expect the sibling."""
    link = Path(os.path.normpath(worktree / os.path.relpath(sibling, repository)))
    link.parent.mkdir(parents=True, exist_ok=True)
    with suppress(FileExistsError):
        link.symlink_to(sibling)
    return link
