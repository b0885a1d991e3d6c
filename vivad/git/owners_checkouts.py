"""The owner's own checkouts of a repository, from git's files alone."""

import os
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from vivad.git.layout import ADMIN_NAME, branch_at, git_dir, read_line


class OwnersCheckout(NamedTuple):
    path: Path
    admin: Path

    @property
    def branch(self) -> str | None:
        return branch_at(self.admin)


def linked_checkouts(repository: Path) -> list[OwnersCheckout]:
    """Those made with `git worktree add`, and still in their place."""
    common, found = git_dir(repository), []
    with suppress(OSError):
        for name in sorted(os.listdir(common / "worktrees")) if common else []:
            if common and not ADMIN_NAME.fullmatch(name):
                admin = common / "worktrees" / name
                if (dot_git := admin / read_line(admin / "gitdir")).is_file():
                    found.append(OwnersCheckout(dot_git.parent.resolve(), admin))
    return found


def owners_checkouts(repository: Path) -> list[OwnersCheckout]:
    """With the main one, unless the repository is bare."""
    common = git_dir(repository)
    main = [OwnersCheckout(repository, common)] if common and (common / "index").exists() else []
    return main + linked_checkouts(repository)


def checkout_with(repository: Path, branch: str) -> Path | None:
    """The one that is on the branch, or is rebasing it."""
    for each in owners_checkouts(repository):
        rebased = (read_line(each.admin / folder / "head-name") for folder in ("rebase-merge", "rebase-apply"))
        if each.branch == branch or f"refs/heads/{branch}" in rebased:
            return each.path
    return None
