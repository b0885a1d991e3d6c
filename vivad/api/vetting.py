"""What a caller's member, paths and options mean. It may be slow, so it comes before the transaction."""

from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from vivad.agents.members import Members, ResolvedMember
from vivad.api.call import Call
from vivad.api.origins import folder_in, origin_of
from vivad.git.bases import pin_head
from vivad.git.discovery import discover
from vivad.git.named_branches import require_workable
from vivad.model.errors import VivaError
from vivad.model.grant import forbidden
from vivad.model.home import Home
from vivad.model.hosts import checked_hosts
from vivad.model.language import english
from vivad.model.memory import parse_size
from vivad.model.moments import parse_duration
from vivad.model.options import (
    DispatchArguments,
    RunArguments,
    RunOptions,
    options_in,
)
from vivad.model.origin import Origin
from vivad.model.team import Member
from vivad.model.where import ANY, HERE
from vivad.protocol.command import Scope
from vivad.protocol.machine import stored_machine
from vivad.protocol.run import TaskDispatch
from vivad.runs.attachments import Attachments
from vivad.sandbox.spec import Sandboxes
from vivad.store.store import Store
from vivad.system.component import component
from vivad.worktrees.listing import place_meant
from vivad.worktrees.queries import Place


class Vetted(Struct):
    """A request with all its slow checks behind it."""

    assignee: ResolvedMember
    options: RunOptions
    env: dict[str, str]
    origin: Origin | None  # of a new task
    imported: str | None = None  # the session to take up


@component
class Vetting:
    store: Store
    home: Home
    attachments: Attachments
    members: Members
    sandboxes: Sandboxes

    async def vet(self, call: Call, args: DispatchArguments) -> Vetted:
        assignee = self.members.resolve(self.store[Member].find(args.to))
        options = self.checked_options(call, args)
        if isinstance(args, RunArguments) and len(args.repo) < 2 and options.base and not call.run:
            options.base = pin_head(call.path(next(iter(args.repo), ".")), options.base)
        await self.sandboxes.require(options)
        origin = await origin_of(call, args.repo, args.no_repo) if isinstance(args, RunArguments) else None
        if options.dir is not None or options.branch is not None:
            await self._check_place(call, args, options, origin)
        if origin:
            options.dir = options.dir or origin.dir
            origin = replace(origin, dir=options.dir)
        return Vetted(assignee, options, args.env, origin)

    async def _check_place(
        self, call: Call, args: DispatchArguments, options: RunOptions, origin: Origin | None
    ) -> None:
        if isinstance(args, TaskDispatch):
            task = call.task(args.task)
            repositories, origin = list(map(Path, task.repositories)), task.origin
        else:
            assert isinstance(args, RunArguments)
            repositories = await find_repositories(call, args.repo, args.no_repo)
        if not repositories:
            raise VivaError("USAGE", "--dir and --branch need a repository", "Leave them out, or give --repo PATH.")
        if options.branch is not None:
            await require_workable(repositories[0], options.branch, bool(origin and origin.adopted))
        if options.dir is not None:
            elsewhere = options.base or options.branch or options.after or isinstance(args, TaskDispatch)
            top = Path((origin and origin.checkout) or repositories[0])
            options.dir = folder_in(call, top, options.dir, must_exist=not elsewhere)

    def checked_options(self, call: Call, arguments: RunOptions) -> RunOptions:
        """The options as they are stored: paths made absolute, and durations known to be readable."""
        options = options_in(arguments)
        for name in ("timeout", "stall", "expires"):
            if (text := getattr(options, name)) is not None and parse_duration(text) <= 0:
                raise VivaError("INVALID", f"{name} must be longer than zero", "Give a duration such as 90s or 1h30m.")
        if options.on not in (None, ANY, HERE):
            stored_machine(str(self.home.path), str(options.on))
        if options.memory is not None:
            parse_size(options.memory)
        if not options.allow and (options.allow_mode or options.max_runs is not None or options.expires):
            raise VivaError("USAGE", "--allow-mode, --max-runs and --expires limit a grant", "Give --allow too.")
        options.allow_read = [str(self._opening(call, path)) for path in options.allow_read]
        options.allow_write = [str(self._opening(call, path)) for path in options.allow_write]
        options.allow_socket = [str(self._opening(call, path)) for path in options.allow_socket]
        options.allow_host = checked_hosts(options.allow_host)
        options.attach = self.attachments.copy([call.path(path) for path in options.attach])
        return options

    def sibling(self, call: Call, repository: Path, given: str) -> Path:
        """`../lib` is meant as the repository's own files mean it."""
        path = self._opening(call, str(repository / given) if (repository / given).is_dir() else given)
        if not path.is_dir() or repository.parent not in path.parents or path.is_relative_to(repository):
            hint = "Use --allow-read for a path that lies elsewhere."
            raise VivaError("INVALID", f"{path} is not a folder beside {repository}", hint)
        return path

    def _opening(self, call: Call, given: str) -> Path:
        path = call.path(given)
        if path.is_relative_to(self.home.path):
            raise VivaError("INVALID", f"{path} is in Viva's home, which no run may reach", "Name a path outside it.")
        if not path.exists():
            raise VivaError("INVALID", f"{path} does not exist", "Create it first, or name the folder around it.")
        return path


async def find_repositories(call: Call, given: list[str], no_repo: bool) -> list[Path]:
    """What `--repo` and `--no-repo` mean. A member's subtask stays within the repositories of its own task."""
    if no_repo and given:
        raise VivaError("USAGE", "--repo and --no-repo exclude each other", "Give one of them.")
    if no_repo:
        return []
    if call.run:
        return _inherited(call, given)
    found = []
    for reference in given or ["."]:
        path = call.path(reference)
        if (repository := await discover(path)) is None:
            raise VivaError(
                "INVALID",
                english(f"{path} is not in a git repository"),
                english("Give --repo PATH. For a task without one, --no-repo."),
            )
        found.append(repository)
    return list(dict.fromkeys(found))


def _inherited(call: Call, given: list[str]) -> list[Path]:
    own = call.own.checkouts
    known = {Path(path): Path(c.repository) for c in own for path in (c.repository, c.worktree, c.reads) if path}
    if own:
        known[call.own.work_location.cwd] = Path(own[0].repository)
    paths = [call.path(reference) for reference in given]
    if foreign := [path for path in paths if path not in known]:
        raise forbidden(f"{foreign[0]} is not a repository of this execution's task", "Leave --repo out.")
    return list(dict.fromkeys(known[path] for path in paths or known))


def place_of(call: Call, scope: Scope, of_task: bool = False) -> Place:
    folder = call.path(scope.repo) if scope.repo else None
    return place_meant(call.store, scope.project, scope.workspace, folder, call.at_terminal and not of_task)
