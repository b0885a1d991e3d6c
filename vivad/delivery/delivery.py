"""The owner's delivery of a task: a pull request, or a local merge."""

import asyncio
from collections.abc import AsyncIterator

from msgspec.structs import replace

from vivad.delivery.changesets import Changeset
from vivad.delivery.gh import GitHub
from vivad.delivery.hosting import home_of, hosted_at
from vivad.delivery.merging import apply_merge, prepare_merge
from vivad.delivery.pulls import check_state, describe, publish, refuse_merged
from vivad.delivery.pushing import added_by_others, ask_hook, push, push_remote, unpublished_before
from vivad.delivery.signing import sign, signs
from vivad.delivery.targets import tips_of
from vivad.git.bases import merge_targets
from vivad.git.config import read_config
from vivad.model.errors import VivaError
from vivad.model.execution import Execution
from vivad.model.home import Home
from vivad.model.redaction import redact
from vivad.model.report import last_checked
from vivad.model.work import Task
from vivad.protocol.github import Delivered, Delivery
from vivad.store.store import Store
from vivad.system.component import component
from vivad.worktrees.results import result_of


@component
class Deliveries:
    store: Store
    home: Home
    environ: dict[str, str]

    def __post_init__(self) -> None:
        self.turn = asyncio.Lock()  # two at once could open two pull requests, or merge onto a tip that has moved

    async def merge(
        self, task: Task, changesets: list[Changeset], writers: list[Execution]
    ) -> AsyncIterator[Delivered]:
        """A conflict in any repository is found before any branch moves."""
        results = [await self._seal(changeset, writers) for changeset in changesets]
        advances = [await prepare_merge(task, changeset, writers[-1].id, self.home.path) for changeset in changesets]
        for result, advance in zip(results, advances, strict=True):
            await apply_merge(advance)
            yield replace(result, merged_into=advance.changeset.into, commit=advance.new)

    async def send(self, task: Task, changeset: Changeset, writers: list[Execution], asked: Delivery) -> Delivered:
        config = await read_config(changeset.repository)
        remote = push_remote(config, changeset.repository)
        fork = None if asked.no_pr else await hosted_at(config.get(f"remote.{remote}.url") or "")
        if fork is None:
            result = await self._push(changeset, remote, await self._seal(changeset, writers), asked)
            result.notes += [] if asked.no_pr else [f"{remote} is not on GitHub, so there is no pull request."]
            return result
        github, head = (
            GitHub(await home_of(changeset.repository) or fork, self.environ),
            f"{fork.owner}:{changeset.branch}",
        )
        try:
            await github.require_login()
        except VivaError as error:
            raise VivaError(error.code, error.message, f"{error.hint} Or only push, with --no-pr.") from None
        result = await self._seal(changeset, writers)
        if task.github and task.github.pr:
            await refuse_merged(github, head, changeset.commit)
        result = await self._push(changeset, remote, result, asked)
        text = describe(self.store, task, changeset, last_checked(writers), github.hosted.name)
        new = {"base": changeset.into, "title": redact(task.title, self.store.secrets), "draft": asked.draft}
        try:
            pull, opened = await publish(github, head, text, new, asked.into)
        except VivaError as error:
            raise VivaError(error.code, f"{changeset.branch} is pushed, but {error.message}", error.hint) from None
        return replace(result, repo=github.hosted.name, pr=pull.number, url=pull.html_url, opened=opened)

    async def _push(self, changeset: Changeset, remote: str, result: Delivered, asked: Delivery) -> Delivered:
        if not asked.no_verify and (skipped := await ask_hook(changeset, remote)):
            result.notes.append(skipped)
        if others := await unpublished_before(changeset):
            result.notes.append(f"It also carries earlier commits that {remote} did not have: {others}.")
        await push(self.store, changeset, remote)
        return replace(result, pushed_to=remote)

    async def _seal(self, changeset: Changeset, writers: list[Execution]) -> Delivered:
        checked, result = last_checked(writers), result_of(self.store, writers[-1].task_id, writers[-1].options.variant)
        deciding = next((run.verdict for run in writers if run.id == result.execution_id), result.state)
        notes = [] if result.succeeded or result.state == "working" else [f"The task is no success: {deciding}."]
        notes += [check_state(self.store, checked, changeset)] if checked.options.check else []
        notes += [f"It includes the work that it builds on: {', '.join(changeset.after)}."] if changeset.after else []
        if signed := await signs(changeset.repository):
            settled = await tips_of(changeset.repository, changeset.into) + await added_by_others(self.store, changeset)
            settled += await merge_targets(changeset.repository, changeset.base_ref)
            changeset.commit = await sign(self.store, changeset.repository, changeset.result, settled)
        return Delivered(str(changeset.repository), changeset.branch, changeset.commit, signed, notes)
