"""The owner's delivery of a task: a pull request, or a local merge."""

import asyncio
from collections.abc import AsyncIterator

from msgspec import Struct
from msgspec.structs import replace

from vivad.github.gh import GitHub
from vivad.github.hosting import home_of, hosted_at
from vivad.github.merging import apply_merge, prepare_merge
from vivad.github.parcels import Parcel
from vivad.github.pulls import check_state, describe, publish, refuse_merged
from vivad.github.pushing import added_by_others, ask_hook, push, push_remote, unpublished_before
from vivad.github.signing import sign, signs
from vivad.github.targets import tips_of
from vivad.model.errors import VivaError
from vivad.model.execution import Execution
from vivad.model.github import Delivery
from vivad.model.redaction import redact
from vivad.model.report import last_checked
from vivad.model.work import Task
from vivad.repos.bases import merge_targets
from vivad.repos.config import read_config
from vivad.viva import Viva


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


class Deliveries:
    def __init__(self, viva: Viva) -> None:
        self._viva = viva
        self.turn = asyncio.Lock()  # two at once could open two pull requests, or merge onto a tip that has moved

    async def merge(self, task: Task, parcels: list[Parcel], writers: list[Execution]) -> AsyncIterator[Delivered]:
        """A conflict in any repository is found before any branch moves."""
        results = [await self._seal(parcel, writers) for parcel in parcels]
        advances = [await prepare_merge(task, parcel, writers[-1].id, self._viva.home.path) for parcel in parcels]
        for result, advance in zip(results, advances, strict=True):
            await apply_merge(advance)
            yield replace(result, merged_into=advance.parcel.into, commit=advance.new)

    async def send(self, task: Task, parcel: Parcel, writers: list[Execution], asked: Delivery) -> Delivered:
        viva, config = self._viva, await read_config(parcel.repository)
        remote = push_remote(config, parcel.repository)
        fork = None if asked.no_pr else await hosted_at(config.get(f"remote.{remote}.url") or "")
        if fork is None:
            result = await self._push(parcel, remote, await self._seal(parcel, writers), asked)
            result.notes += [] if asked.no_pr else [f"{remote} is not on GitHub, so there is no pull request."]
            return result
        github, head = GitHub(await home_of(parcel.repository) or fork, viva.environ), f"{fork.owner}:{parcel.branch}"
        try:
            await github.require_login()
        except VivaError as error:
            raise VivaError(error.code, error.message, f"{error.hint} Or only push, with --no-pr.") from None
        result = await self._seal(parcel, writers)
        if task.github and task.github.pr:
            await refuse_merged(github, head, parcel.commit)
        result = await self._push(parcel, remote, result, asked)
        text = describe(viva, task, parcel, last_checked(writers), github.hosted.name)
        new = {"base": parcel.into, "title": redact(task.title, viva.secrets), "draft": asked.draft}
        try:
            pull, opened = await publish(github, head, text, new, asked.into)
        except VivaError as error:
            raise VivaError(error.code, f"{parcel.branch} is pushed, but {error.message}", error.hint) from None
        return replace(result, repo=github.hosted.name, pr=pull.number, url=pull.html_url, opened=opened)

    async def _push(self, parcel: Parcel, remote: str, result: Delivered, asked: Delivery) -> Delivered:
        if not asked.no_verify and (skipped := await ask_hook(parcel, remote)):
            result.notes.append(skipped)
        if others := await unpublished_before(parcel):
            result.notes.append(f"It also carries earlier commits that {remote} did not have: {others}.")
        await push(self._viva, parcel, remote)
        return replace(result, pushed_to=remote)

    async def _seal(self, parcel: Parcel, writers: list[Execution]) -> Delivered:
        viva, last, checked = self._viva, writers[-1], last_checked(writers)
        notes = [] if last.success else [f"Its last run is no success: {last.verdict}."]
        notes += [check_state(checked, parcel)] if checked.check else []
        notes += [f"It includes the work that it builds on: {', '.join(parcel.after)}."] if parcel.after else []
        if signed := await signs(parcel.repository):
            settled = await tips_of(parcel.repository, parcel.into) + await added_by_others(viva, parcel)
            settled += await merge_targets(parcel.repository, parcel.base_ref)
            parcel.commit = await sign(viva, parcel.repository, parcel.result, settled)
        return Delivered(str(parcel.repository), parcel.branch, parcel.commit, signed, notes)
