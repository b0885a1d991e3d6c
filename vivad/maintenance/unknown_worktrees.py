"""Worktrees that the database does not know, as after a restore from a backup that is older than they are."""

import re
from collections.abc import Iterator

from vivad.model.home import Home
from vivad.protocol.setup import Finding
from vivad.store.store import Store
from vivad.system.listing import matching
from vivad.worktrees.queries import worktrees_of

_OF_A_TASK = re.compile(r"(t[a-z0-9]+)(-.+)?")


def unknown_worktrees(store: Store, home: Home) -> Iterator[Finding]:
    for folder in sorted(matching(home.worktrees, "*/*")):
        task = _OF_A_TASK.fullmatch(folder.name)
        if task and not any(each.path == str(folder) for each in worktrees_of(store, task[1])):
            detail = f"No task knows {folder}, on the branch viva/{folder.name}/work. It may be newer than a backup."
            fix = "Viva leaves it alone. Take what you need from it, then remove it with `git worktree remove`."
            yield Finding("worktrees", "warning", detail, fix)
