"""The commits that bring tasks onto a branch of the owner's. Nothing here moves a ref."""

from pathlib import Path

from vivad.delivery.changesets import Changeset
from vivad.delivery.messages import Messages
from vivad.delivery.sealing import Style, seal
from vivad.delivery.signing import MAX_COMMITS, original_of, owners_commit, with_twins
from vivad.git.config import read_config
from vivad.git.git import git, is_ancestor
from vivad.git.merges import commit_tree, merge_each, merge_trees
from vivad.model.errors import VivaError
from vivad.store.store import Store


async def _merged_trees(store: Store, base: str, changesets: list[Changeset]) -> list[tuple[str, str]]:
    """For each in turn: a trial commit that holds all before it, and the tree with it."""
    steps, trial = [], base
    for changeset in changesets:
        repository = changeset.repository
        theirs = await with_twins(store, repository, changeset.commit, base)
        merge = await merge_trees(repository, trial, theirs)
        if not merge.clean:
            message = f"{changeset.worktree.branch} conflicts with the tasks before it"
            raise VivaError("CONFLICT", message, "Nothing was merged. Deliver them one at a time.")
        steps.append((trial, merge.tree))
        trial = await commit_tree(repository, merge.tree, [trial, theirs], "Trial merge\n")
    return steps


async def build(store: Store, base: str, changesets: list[Changeset], style: Style) -> list[str]:
    """The branch's tip after each of them."""
    tips, repository = [base], changesets[0].repository
    forward = await fast_forwards(repository)
    for changeset, (trial, tree) in zip(changesets, await _merged_trees(store, base, changesets), strict=True):
        tip, messages = tips[-1], Messages(store, changeset, style.message, style.verify)
        if await is_ancestor(repository, changeset.commit, trial):  # one before it brought it along
            tips.append(tip)
        elif style.squash:
            author = (await original_of(repository, changeset.commit)).author
            tips.append(await owners_commit(repository, tree, [tip], await messages.of_squash(), author))
        else:
            commit = await seal(store, changeset, messages, changeset.worktree.branch)
            ahead = await is_ancestor(repository, tip, commit)
            if ahead and (forward == "only" or (forward == "yes" and not style.message)):
                tips.append(commit)
            elif forward == "only":
                tips.append(await _rebased(store, changeset, commit, tip, trial, tree))
            else:
                tips.append(await owners_commit(repository, tree, [tip, commit], await messages.of_merge()))
    return tips[1:]


async def fast_forwards(repository: Path) -> str:
    setting = ((await read_config(repository)).get("merge.ff") or "yes").lower()
    return "only" if setting == "only" else "no" if setting in ("false", "no", "off", "0") else "yes"


async def _rebased(store: Store, changeset: Changeset, sealed: str, tip: str, trial: str, tree: str) -> str:
    """Its commits again on `tip`, ending in `tree`. One that does not apply by itself is folded into the next."""
    repository = changeset.repository
    walk = ("rev-list", "--reverse", "--first-parent", f"-{MAX_COMMITS}", changeset.commit, f"^{trial}", "--")
    earlier = (await git(repository, *walk)).text.split()[:-1]
    pairs = [(trial, await with_twins(store, repository, each, tip)) for each in earlier]
    merges = await merge_each(repository, pairs)
    last = (await original_of(repository, tip)).tree
    for commit, merge in zip(earlier, merges, strict=True):
        if merge.clean and merge.tree != last:
            original, last = await original_of(repository, commit), merge.tree
            tip = await owners_commit(repository, last, [tip], original.message, original.author)
    original = await original_of(repository, sealed)
    return await owners_commit(repository, tree, [tip], original.message, original.author)
