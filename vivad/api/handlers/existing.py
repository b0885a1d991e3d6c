"""Tasks for work that is there already: a pull request, or a worktree of the owner's."""

import re
from pathlib import Path

from msgspec.structs import replace

from vivad.api.call import Call
from vivad.api.command import handles
from vivad.api.origins import origin_of
from vivad.api.vetting import find_repositories
from vivad.delivery.gh import GitHub
from vivad.delivery.hosting import hosted_at
from vivad.delivery.issues import require_home
from vivad.delivery.taking import read_pull
from vivad.git.bases import fetch_branch
from vivad.git.named_branches import require_workable
from vivad.git.owners_checkouts import owners_checkouts
from vivad.model.errors import VivaError
from vivad.model.origin import Origin, TakenPull
from vivad.model.work import GitHubLink
from vivad.protocol.command import reply_from
from vivad.protocol.copies import OPEN_PULL, READ_PULL, PullToOpen
from vivad.protocol.pr import PR, FromPull
from vivad.protocol.task import TaskView
from vivad.protocol.worktree import ADOPT, Adoption, Folder
from vivad.runs.tasks import Tasks
from vivad.store.store import Store
from vivad.system.component import component
from vivad.worktrees.queries import adopted_tasks

_PULL = re.compile(r"(?:#|(?P<url>https://[^/]+/[^/]+/[^/]+)/pull/)?(?P<number>[0-9]{1,9})(?:[/#?].*)?")


@component
class ExistingWorkHandlers:
    store: Store
    environ: dict[str, str]
    tasks: Tasks

    @handles(PR)
    async def pr(self, call: Call, args: FromPull) -> TaskView:
        return await self._open(call, args, await self._read(call, args))

    @handles(READ_PULL)
    async def read_for_another(self, call: Call, args: FromPull) -> TakenPull:
        pull = await self._read(call, args)
        (repository,) = await find_repositories(call, [args.repo], False)
        await fetch_branch(repository, pull.remote, pull.into)
        return pull

    async def _read(self, call: Call, args: FromPull) -> TakenPull:
        if not (match := _PULL.fullmatch(args.pull.strip())):
            raise VivaError("INVALID", f"{args.pull[:80]!r} is not a pull request", "Give its number, or its URL.")
        repositories = await find_repositories(call, [args.repo], False)
        hosted = await hosted_at(match["url"] or "") or await require_home(repositories[0])
        return await read_pull(GitHub(hosted, self.environ), repositories[0], int(match["number"]))

    @handles(OPEN_PULL)
    async def open_pull(self, call: Call, args: PullToOpen) -> TaskView:
        return await self._open(call, args.asked, args.pull)

    async def _open(self, call: Call, args: FromPull, pull: TakenPull) -> TaskView:
        repositories = await find_repositories(call, [args.repo], False)
        # What its writers say reaches the brief alone, and so is never run as a script or shown as a title.
        text = args.text or f"Review pull request #{pull.number}."
        fields = {"origin": Origin(pull=pull), "github": GitHubLink(pull.repo, None, pull.branch, pull.number)}
        return call.commit(
            lambda: reply_from(TaskView, self.tasks.open(text, "implementation", repositories, args.project, **fields))
        )

    @handles(ADOPT)
    async def adopt(self, call: Call, args: Adoption) -> Folder:
        (repository,) = await find_repositories(call, [args.path], False)
        origin = await origin_of(call, [args.path], False) or Origin()
        path = Path(origin.checkout or repository)
        if path not in (each.path for each in owners_checkouts(repository)):
            raise VivaError("INVALID", f"{path} is not a worktree of yours", "See `vivactl worktree list`.")
        if origin.on is None:
            raise VivaError("INVALID", f"{path} is on no branch", "Make one there with `git switch -c NAME`.")
        await require_workable(repository, origin.on, adopted=True)
        origin = replace(origin, branch=origin.on, adopted=True)

        def commit() -> Folder:
            task = adopted_tasks(self.store).get(str(path))
            if task and task.origin and task.origin.branch != origin.branch:
                message = f"task {task.id} has adopted {path} on {task.origin.branch}"
                raise VivaError("CONFLICT", message, f"First `vivactl task close {task.id}`.")
            text = args.text or f"Go on with the work on {origin.branch}."
            task = task or self.tasks.open(text, "implementation", [repository], args.project, origin=origin)
            return Folder(task.id, str(path))

        return call.commit(commit)
