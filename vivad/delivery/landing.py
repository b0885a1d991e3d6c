"""Works out the move of the owner's branch, and has the result tested. It changes nothing of the owner's."""

from collections import defaultdict
from collections.abc import Awaitable, Callable
from functools import partial
from pathlib import Path
from typing import TypeVar

from msgspec import Struct
from msgspec.structs import replace

from vivad.delivery.advancing import require_room, tip_to_move
from vivad.delivery.changesets import Changeset
from vivad.delivery.clearance import require_clearance
from vivad.delivery.copies import refuse_copy
from vivad.delivery.integration.bases import current_base
from vivad.delivery.integration.integration import Integration
from vivad.delivery.merging import build, fast_forwards
from vivad.delivery.pulls import check_state
from vivad.delivery.pushing import ask_hook, push_remote, unpublished
from vivad.delivery.records import Advance, Push, Shipment
from vivad.delivery.sealing import Style, notes_on
from vivad.delivery.signing import original_of, owners_commit, signs
from vivad.git.bases import main_remote
from vivad.git.config import read_config
from vivad.git.git import is_ancestor, resolve
from vivad.git.own_objects import copy_to_repository, own_objects
from vivad.model.candidate import Proof
from vivad.model.errors import VivaError
from vivad.model.home import Home
from vivad.model.language import english
from vivad.model.report import last_checked
from vivad.protocol.github import Delivered, Delivery
from vivad.protocol.homeward import Footing
from vivad.protocol.land import Landing
from vivad.store.store import Store
from vivad.system.component import component
from vivad.worktrees.results import look_at

T = TypeVar("T")


class Way(Struct, frozen=True):
    asked: Landing | Delivery
    style: Style
    lands: bool = False  # on top of what the remote has too, and its worktrees are cleared
    pushes: bool = False

    @classmethod
    def of(cls, asked: Landing | Delivery) -> "Way":
        style = Style(asked.squash, asked.message, not asked.no_verify)
        return cls(asked, style, True, asked.push) if isinstance(asked, Landing) else cls(asked, style)


class Tested(Struct, frozen=True):
    tree: str  # of the merge
    notes: dict[str, list[str]]  # by task


class Obstacles(Exception):
    def __init__(self, by_task: dict[str, VivaError]) -> None:
        self.by_task = by_task


@component
class Landings:
    store: Store
    home: Home
    integration: Integration

    async def plan_all(self, changesets: list[Changeset], way: Way) -> list[Shipment]:
        """For all of them, or else an error."""
        return (await self.by_branch(changesets, partial(self._plan_branch, way), every=True))[0]

    async def plan_most(self, changesets: list[Changeset], way: Way) -> tuple[list[Shipment], dict[str, VivaError]]:
        """For those that can be landed, with what stops each of the others."""
        return await self.by_branch(changesets, partial(self._plan_branch, way), every=False)

    async def by_branch(
        self, changesets: list[Changeset], plan: Callable[[list[Changeset]], Awaitable[T]], every: bool
    ) -> tuple[list[T], dict[str, VivaError]]:
        """Plan the work for each branch. Unless `every` task must go, that is done again without those that cannot."""
        stopped: dict[str, VivaError] = {}
        while True:
            try:
                return await self._plan([each for each in changesets if each.task.id not in stopped], plan), stopped
            except Obstacles as found:
                if every:
                    raise next(iter(found.by_task.values())) from None
                stopped |= found.by_task
            for each in changesets:
                if below := next((id for id in each.worktree.after if id in stopped), None):
                    message = english(f"task {each.task.id} builds on {below}, which cannot be landed")
                    stopped.setdefault(each.task.id, VivaError("CONFLICT", message, stopped[below].hint))

    async def _plan(self, changesets: list[Changeset], plan: Callable[[list[Changeset]], Awaitable[T]]) -> list[T]:
        groups: dict[tuple[Path, str], list[Changeset]] = defaultdict(list)
        for each in sorted(changesets, key=lambda each: each.worktree.created_at):  # after those that it builds on
            groups[each.repository, each.into].append(each)
        planned = []
        for group in groups.values():
            try:
                planned.append(await plan(group))
            except VivaError as error:
                raise Obstacles({each.task.id: error for each in group}) from None
        for each in changesets:  # A review or a run may have ended during the checks, and the base was fetched.
            try:
                await look_at(self.store, each.task.id)
                await require_clearance(self.store, each, merging=True)
            except VivaError as error:
                raise Obstacles({each.task.id: error}) from None
        return planned

    async def _plan_branch(self, way: Way, group: list[Changeset]) -> Shipment:
        refuse_copy(group, way.asked)
        footing = await starting_point(group[0].repository, group[0].into, way)
        return await plan_move(self.store, self.home, group, way, footing, await self.test(group, footing.base))

    async def test(self, group: list[Changeset], base: str) -> Tested:
        """The work for one branch, merged onto `base`."""
        repository, into = group[0].repository, group[0].into
        worktrees = [replace(each.worktree, candidate=each.candidate) for each in group]
        verdict = await self.integration.prove(repository, into, worktrees, base)
        tails = {id: trial.output_path for id, trial in verdict.failures.items()}
        refusals = {
            each.task.id: _refusal(each, verdict.proofs[each.task.id], tails.get(each.task.id)) for each in group
        }
        if found := {id: error for id, error in refusals.items() if error}:
            raise Obstacles(found)
        notes = {
            each.task.id: notes_on(self.store, each) + self._how_tested(each, verdict.proofs[each.task.id])
            for each in group
        }
        with own_objects(repository):
            return Tested((await original_of(repository, verdict.commit)).tree, notes)

    def _how_tested(self, changeset: Changeset, proof: Proof) -> list[str]:
        notes = [proof.detail or english(f"The check passed on the result of merging it into {changeset.into}.")]
        if proof.outcome == "untested" and last_checked(changeset.writers).options.check:
            notes.append(
                english(f"{check_state(self.store, changeset)} That was in its worktree, and not on the merge.")
            )
        return notes


async def starting_point(repository: Path, into: str, way: Way) -> Footing:
    remote = await landing_remote(repository) if way.pushes else None
    old = await tip_to_move(repository, into)
    base = await _with_remote(repository, into, old, remote) if way.lands else old
    return Footing(str(repository), into, old, base, remote)


async def plan_move(
    store: Store, home: Home, group: list[Changeset], way: Way, footing: Footing, tested: Tested
) -> Shipment:
    repository, into, remote = group[0].repository, footing.into, footing.remote
    with own_objects(repository):
        tips = await build(store, footing.base, group, way.style)
        if (await original_of(repository, tips[-1])).tree != tested.tree:
            message = f"merged in this order, these tasks do not give the files that were tested in {repository}"
            raise VivaError("CONFLICT", message, "Land them one at a time.")
    await copy_to_repository(repository, tips[-1])
    parts, signed = [], await signs(repository)
    for each, tip in zip(group, tips, strict=True):
        notes = tested.notes[each.task.id]
        parts.append(each.part(Delivered(str(repository), each.worktree.branch, tip, signed, notes, into, remote)))
    advance, push = Advance(into, footing.old, tips[-1]), Push(remote, into, tips[-1], shared=True) if remote else None
    if way.lands:
        await require_room(repository, advance, home.path)
    if push and way.style.verify and (skipped := await ask_hook(repository, push, group)):
        parts[0].result.notes.append(skipped)
    return Shipment(id="", repository=str(repository), parts=parts, push=push, advance=advance, clears=way.lands)


def preview_notes(store: Store, changeset: Changeset, merging: bool) -> list[str]:
    notes, proof = notes_on(store, changeset), changeset.worktree.current_proof
    if merging and proof is None:
        notes.append(english("It is tested first."))
    elif merging and proof and proof.detail:
        notes.append(proof.detail)
    return notes


async def preview(changeset: Changeset, notes: list[str], asked: Landing) -> Delivered:
    """What a dry run shows."""
    repository, into = changeset.repository, changeset.into
    refuse_copy([changeset], asked)
    if asked.pr:
        remote: str | None = push_remote(await read_config(repository), repository)
    else:
        remote, tip = await landing_remote(repository) if asked.push else None, await tip_to_move(repository, into)
        if remote and (own := await unpublished(repository, tip)):
            notes = [*notes, english(f"The push also carries commits of {into} that {remote} does not have: {own}.")]
    branch, signed = changeset.worktree.branch, await signs(repository)
    return Delivered(str(repository), branch, changeset.commit, signed, notes, None if asked.pr else into, remote)


async def landing_remote(repository: Path) -> str:
    """The one that the base is fetched from, so that what is pushed there is what was tested."""
    if remote := main_remote(await read_config(repository)):
        return remote
    raise VivaError("INVALID", f"{repository} has no remote", "Add one, or leave --push out.")


async def _with_remote(repository: Path, into: str, local: str, pushing_to: str | None) -> str:
    """The owner's branch with all that the remote's has now."""
    base, remote = await current_base(repository, into), main_remote(await read_config(repository))
    fetched = await resolve(repository, f"refs/remotes/{remote}/{into}") if remote else None
    joined = base not in (local, fetched)
    if (joined and await fast_forwards(repository) == "only") or (
        pushing_to and fetched and not await is_ancestor(repository, fetched, base)
    ):
        message = f"{into} and {remote}/{into} have parted in {repository}"
        raise VivaError("CONFLICT", message, "Run `git pull --rebase` there, then land again.")
    if not joined:
        return base
    trial, text = await original_of(repository, base), f"Merge remote-tracking branch '{remote}/{into}'\n"
    return await owners_commit(repository, trial.tree, trial.parents, text.encode())


def _refusal(changeset: Changeset, proof: Proof, output: str | None) -> VivaError | None:
    task_id, writer, into = changeset.task.id, changeset.writers[-1].id, changeset.into
    message = english(f"task {task_id} was not merged: {(proof.detail or proof.outcome).rstrip('.')}")
    seen = f"The output is in {output}. " if output else ""
    if proof.holds:
        what = "resolve the conflicts" if proof.outcome == "conflict" else "make the check pass"
        first = f"Land {proof.clashes_with[0]} first, then try" if proof.clashes_with else "Try"
        return VivaError("CONFLICT", message, f'{seen}{first} `vivactl continue {writer} "Merge {into} and {what}"`.')
    if proof.outcome == "base_fails" and not changeset.worktree.is_approved:
        return VivaError(
            "CONFLICT", message, f"{seen}Mend {into} first, or take it untested: `vivactl approve {task_id}`."
        )
    return None
