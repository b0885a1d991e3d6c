"""The commits that stand for a candidate outside Viva: the same files, signed or squashed as the owner wants."""

from msgspec import Struct

from vivad.delivery.changesets import Changeset
from vivad.delivery.clearance import shortfall_of
from vivad.delivery.messages import Messages
from vivad.delivery.pushing import added_by_others
from vivad.delivery.signing import original_of, owners_commit, sign, signs
from vivad.delivery.targets import tips_of
from vivad.git.bases import merge_targets
from vivad.model.language import english
from vivad.store.store import Store
from vivad.worktrees.review_lines import review_lines


class Style(Struct, frozen=True):
    """What the owner asked of the commits."""

    squash: bool = False
    message: str | None = None
    verify: bool = True  # by the owner's hooks


async def seal(store: Store, changeset: Changeset, messages: Messages, pushed_as: str) -> str:
    """The candidate, or its twin if it needs a signature or another message for its uncommitted files."""
    repository, commit = changeset.repository, changeset.commit
    wordings = {}
    if changeset.has_uncommitted:
        original = await original_of(repository, commit)
        if (message := await messages.of_uncommitted(original.message.decode())) != original.message:
            wordings[commit] = message
    if await signs(repository):
        settled = await tips_of(repository, changeset.into) + await added_by_others(store, changeset, pushed_as)
        settled += await merge_targets(repository, changeset.worktree.base_ref)
        if changeset.inherits:
            settled.append(changeset.worktree.base)
        return await sign(store, repository, commit, settled, wordings)
    if wordings:
        return await owners_commit(repository, original.tree, original.parents, wordings[commit], original.author)
    return commit


def notes_on(store: Store, changeset: Changeset) -> list[str]:
    notes = [english(f"The task is no success: {shortfall}.")] if (shortfall := shortfall_of(store, changeset)) else []
    notes += review_lines(store, changeset.task.id, changeset.worktree.variant)
    if changeset.has_uncommitted:
        notes.append(english("Its uncommitted files were judged with it, and come along."))
    if (link := changeset.worktree.link) and link.problem:
        notes.append(english(f"It is out of step with {link.branch}: {link.problem}."))
    elif changeset.task.origin and changeset.task.origin.adopted:
        notes.append(english("It lacks whatever you have changed in your worktree since the last run."))
    if after := changeset.worktree.after:
        notes.append(english(f"It includes the work that it builds on: {', '.join(after)}."))
    return notes
