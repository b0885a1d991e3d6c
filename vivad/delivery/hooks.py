"""The owner's own hooks, which can object to a delivery as they could to the owner's git."""

from pathlib import Path

from vivad.delivery.changesets import Changeset
from vivad.git.config import read_config
from vivad.git.git import git, holds_members_work
from vivad.git.hooks import has_hook, hooks_dir
from vivad.git.layout import common_dir
from vivad.model.language import english


async def owners_hooks(repository: Path, name: str, changesets: list[Changeset]) -> dict[str, str] | str | None:
    """The settings that let git run that hook. Or else why it must not run, or None if there is none."""
    config = await read_config(repository)
    hooks = hooks_dir(config, common_dir(repository), repository)
    if not has_hook(config, hooks, name):
        return None
    # A hook runs files of the checkout, so none of those may be an agent's that the owner has not merged.
    for changeset in changesets:
        shared = (await git(repository, "merge-base", "HEAD", changeset.candidate.head, ok=None)).text
        if shared in [commit.id for commit in changeset.commits] or (
            shared and await holds_members_work(repository, "HEAD")
        ):
            return english(f"Your {name} hook did not run, because your checkout is on a task's commits.")
    return {"core.hooksPath": str(hooks)}
