"""Makes the place where a dispatch will run."""

from pathlib import Path

from vivad.dispatch.enclosure import folder_name
from vivad.model.execution import Dispatch
from vivad.model.work import Checkout, Task, WorkLocation
from vivad.repos.checkouts import add_worktree, choose_base
from vivad.repos.evidence import head
from vivad.viva import Viva


async def prepare_place(viva: Viva, task: Task, dispatch: Dispatch) -> tuple[WorkLocation, list[Checkout]]:
    """It may be cancelled or cut short by a crash at any point, and is then called again."""
    if not task.repositories:
        scratch = viva.home.scratch / task.id
        scratch.mkdir(parents=True, exist_ok=True)
        return WorkLocation("scratch", str(scratch), None, dispatch.mode), []
    if not task.has_worktree:
        location = WorkLocation("repository", task.repositories[0], None, dispatch.mode)
        return location, [Checkout(repository) for repository in task.repositories]
    checkouts = []
    branch = f"viva/{task.id}/work"
    for repository in task.repositories:
        path = viva.home.worktrees / folder_name(repository) / task.id
        base = await choose_base(Path(repository), dispatch.options.base)
        await add_worktree(Path(repository), path, branch, base.commit)
        checkouts.append(Checkout(repository, str(path), branch, base.commit, await head(Path(repository), branch)))
    return WorkLocation("worktree", str(checkouts[0].worktree), branch, dispatch.mode), checkouts
