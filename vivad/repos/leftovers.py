"""Clearing what a run left in the git folders that it could write, before the owner's git meets it."""

import os
import re
from pathlib import Path

from vivad.repos.layout import branch_folders, existing_admin_dir, remove_tree


def clear_leftovers(repository: Path, worktree: Path, branch: str) -> None:
    """Call it only while nothing writes in the worktree."""
    admin = existing_admin_dir(repository, worktree)
    for top in (admin, *branch_folders(repository, branch)):
        for folder, children, files in os.walk(top):
            for path in (Path(folder, name) for name in (*children, *files)):
                # Git would write through a link, hang on a pipe, and stop at the lock of a git that was killed.
                if path.is_symlink() or not (path.is_file() or path.is_dir()) or path.name.endswith(".lock"):
                    remove_tree(path)
            if folder == str(admin) and "modules" in children:
                children.remove("modules")
    # `git rebase --continue` and `git cherry-pick --continue` run the programs that these name.
    for name in ("rebase-merge/strategy", "rebase-apply/strategy", "sequencer/opts"):
        if (admin / name).is_file():
            (admin / name).unlink()
    todo = admin / "rebase-merge/git-rebase-todo"
    if todo.is_file():
        steps = todo.read_bytes()
        todo.unlink()
        todo.write_bytes(re.sub(rb"(?m)^[ \t\r]*(?:exec|x|update-ref|u)\s", rb"# \g<0>", steps))
