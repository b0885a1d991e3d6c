"""The owner's delivery of a task: a pull request, or a local merge."""

import asyncio

from msgspec import Struct
from msgspec.structs import replace

from vivad.github.gh import GitHub
from vivad.github.hosting import home_of, hosted_at
from vivad.github.merging import apply_merge, prepare_merge
from vivad.github.parcels import Parcel
from vivad.github.pulls import check_state, describe, publish
from vivad.github.pushing import push, push_remote, unpublished_before
from vivad.github.signing import sign, signs
from vivad.model.errors import VivaError
from vivad.model.execution import Execution
from vivad.model.redaction import redact
from vivad.model.work import Task
from vivad.repos.config import read_config
from vivad.viva import Viva, part


class Delivered(Struct):
    """What became of the task in one repository."""

    repository: str
    branch: str
    commit: str
    signed: bool
    notes: list[str]
    merged_into: str | None = None
    pushed_to: str | None = None
    repo: str | None = None
    pr: int | None = None
    url: str | None = None
    opened: bool = False


@part
class Deliveries:
    def __init__(self, viva: Viva) -> None:
        self._viva = viva
        self.turn = asyncio.Lock()  # two at once could open two pull requests, or merge onto a tip that has moved

    async def merge(self, task: Task, parcels: list[Parcel], writer: Execution) -> list[Delivered]:
        """A conflict in any repository is found before any branch moves."""
        results = [await self._seal(parcel, writer) for parcel in parcels]
        advances = [await prepare_merge(task, parcel) for parcel in parcels]
        for advance in advances:
            await apply_merge(advance, self._viva.home.path)
        pairs = zip(results, advances, strict=True)
        return [replace(result, merged_into=advance.parcel.into, commit=advance.new) for result, advance in pairs]

    async def send(self, task: Task, parcel: Parcel, writer: Execution, pull_request: bool, draft: bool) -> Delivered:
        viva, config = self._viva, await read_config(parcel.repository)
        remote = push_remote(config, parcel.repository)
        fork = await hosted_at(config.get(f"remote.{remote}.url") or "") if pull_request else None
        github = fork and GitHub(await home_of(parcel.repository) or fork, viva.environ)
        if github:
            try:
                await github.require_login()
            except VivaError as error:
                raise VivaError(error.code, error.message, f"{error.hint} Or only push, with --no-pr.") from None
        result = replace(await self._seal(parcel, writer), pushed_to=remote)
        if others := await unpublished_before(parcel):
            result.notes.append(f"It also carries earlier commits that {remote} did not have: {others}.")
        await push(viva, parcel, remote)
        if not (fork and github):
            result.notes += [f"{remote} is not on GitHub, so there is no pull request."] if pull_request else []
            return result
        title, text = redact(task.title, viva.secrets), describe(viva, task, parcel, writer, github.hosted.name)
        try:
            pull, opened = await publish(github, f"{fork.owner}:{parcel.branch}", parcel.into, title, text, draft)
        except VivaError as error:
            raise VivaError(error.code, f"{parcel.branch} is pushed, but {error.message}", error.hint) from None
        return replace(result, repo=github.hosted.name, pr=pull.number, url=pull.html_url, opened=opened)

    async def _seal(self, parcel: Parcel, writer: Execution) -> Delivered:
        notes = [] if writer.success else [f"Its last run is no success: {writer.verdict}."]
        notes += [check_state(writer, parcel)] if writer.check else []
        notes += [f"It includes the work that it builds on: {', '.join(parcel.after)}."] if parcel.after else []
        if signed := await signs(parcel.repository):
            parcel.commit = await sign(self._viva, parcel.repository, parcel.commit)
        return Delivered(str(parcel.repository), parcel.branch, parcel.commit, signed, notes)
