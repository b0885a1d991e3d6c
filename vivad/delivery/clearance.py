"""Whether work may be delivered. Every way of delivering asks here."""

from vivad.delivery.changesets import Changeset
from vivad.git.bases import merge_targets
from vivad.git.git import git, is_ancestor, resolve
from vivad.git.own_objects import own_objects
from vivad.model.errors import VivaError
from vivad.model.execution import Execution
from vivad.model.language import english
from vivad.model.places import Worktree
from vivad.model.standing import step_for_dropped
from vivad.model.task_result import Hold, TaskResult, holds_on
from vivad.model.work import Task
from vivad.store.store import Store
from vivad.worktrees.queries import latest_worktrees, live_worktrees
from vivad.worktrees.results import facts_of, look_at, result_of
from vivad.worktrees.review_lines import review_lines

_LOOK = english("See `vivactl diff {0}`. To take it as it is, `vivactl approve {0}`.")
_FLAGS_NAMED = 5


async def require_clearance(store: Store, changeset: Changeset, merging: bool) -> None:
    """Failed work may be pushed for others to look at, but reaches a branch of the owner's only once approved."""
    task_id, worktree = changeset.task.id, store[Worktree].get(changeset.worktree.id)
    result = result_of(store, task_id, worktree.variant)
    if result.state == "working" or (worktree.candidate and worktree.candidate.commit) != changeset.on_record:
        raise VivaError(
            "CONFLICT", english(f"task {task_id} was worked on meanwhile"), english(f"First `vivactl wait {task_id}`.")
        )
    if holds := _holds(store, worktree):
        writer, hint = changeset.writers[-1].id, _LOOK.format(task_id)
        if holds == ["conflict"]:
            ask = english(f'`vivactl continue {writer} "Merge {changeset.into} and resolve the conflicts"`')
            hint = english(f"Try {ask}. To push it as it is, `vivactl approve {task_id}`.")
        elif step := step_for_dropped(writer, result):
            hint = english(f"Try `{step}`. To take it as it is, `vivactl approve {task_id}`.")
        elif holds == ["integration"]:
            hint = english(f"See `vivactl why {task_id}`. To push it as it is, `vivactl approve {task_id}`.")
        why = why_held(store, worktree, holds, changeset.into)
        raise VivaError("CONFLICT", english(f"task {task_id} is held: {why}"), hint)
    if changeset.commit != changeset.on_record:
        _refuse_unjudged(changeset, worktree, result)
    if merging and (shortfall := shortfall_of(store, changeset)) and not worktree.is_approved:
        raise VivaError("CONFLICT", english(f"task {task_id} is no success: {shortfall}"), _LOOK.format(task_id))
    with own_objects(changeset.repository):
        await _refuse_carried(store, changeset, worktree)


def _refuse_unjudged(changeset: Changeset, worktree: Worktree, result: TaskResult) -> None:
    """Uncommitted files that are left out may be what made the work pass, as by putting a deleted test back."""
    judged, task_id = worktree.candidate, worktree.task_id
    approved = judged and worktree.is_approved and judged.head == changeset.candidate.head
    seen = {(flag.kind, flag.file) for flag in judged.flags} if judged and approved else set()
    causes = [flag.detail for flag in changeset.candidate.flags if flag.holds and (flag.kind, flag.file) not in seen]
    causes += [english("its review was of other files")] if result.review and not approved else []
    if causes:
        message = english(f"task {task_id} is held at {changeset.commit[:10]}: {'; '.join(causes[:_FLAGS_NAMED])}")
        hint = (
            f"Commit or remove what is uncommitted in {worktree.path}, so that it is judged as it would be delivered."
        )
        raise VivaError("CONFLICT", message, hint)


def shortfall_of(store: Store, changeset: Changeset) -> str | None:
    result = result_of(store, changeset.task.id, changeset.worktree.variant)
    if result.succeeded:
        return None
    return store[Execution].get(result.execution_id).verdict if result.execution_id else result.state


def _holds(store: Store, worktree: Worktree) -> list[Hold]:
    """Also of work that has failed, or whose task is closed."""
    facts = facts_of(store, store[Task].get(worktree.task_id)).get(worktree.variant)
    return holds_on(facts) if facts and not worktree.is_approved else []


def why_held(store: Store, worktree: Worktree, holds: list[Hold], into: str) -> str:
    reviews = review_lines(store, worktree.task_id, worktree.variant)
    causes = [english("a review has not passed it"), *reviews] if "review" in holds else []
    for each in latest_worktrees(store, worktree.task_id):
        if each.variant != worktree.variant or each.candidate is None:
            continue
        flags = [flag for flag in each.candidate.flags if flag.holds]
        causes += [
            english(f"{flag.detail} ({flag.file})") if flag.file and flag.file not in flag.detail else flag.detail
            for flag in flags[:_FLAGS_NAMED]
        ]
        causes += [english(f"{len(flags) - _FLAGS_NAMED} more flags")] * (len(flags) > _FLAGS_NAMED)
        if (proof := each.current_proof) and proof.holds:
            others = ", ".join(proof.clashes_with) or into
            clash = english(f"it conflicts with {others} in {', '.join(proof.files[:10]) or 'a moved folder'}")
            causes.append(
                clash if proof.outcome == "conflict" else english(f"the check fails once it is merged with {others}")
            )
    return "; ".join(causes) or ", ".join(holds)


async def _refuse_carried(store: Store, changeset: Changeset, worktree: Worktree) -> None:
    """Its history may hold another task's commits, through --after, --base or a merge of the member's own."""
    repository, task_id = changeset.repository, changeset.task.id
    settled = await merge_targets(repository, worktree.base_ref)
    carried = set((await git(repository, "rev-list", changeset.commit, "--not", *settled, "--")).text.split())
    below = await _below(store, worktree)
    others = {each.id: each for each in live_worktrees(store, repository=worktree.repository)} | below
    vouched = []
    for other in others.values():
        stacked, holds = other.id in below, _holds(store, other)
        if other.task_id == task_id or not other.candidate or not (stacked or holds):
            continue
        if not await resolve(repository, other.candidate.commit):
            continue
        vouched += [other.candidate.commit] if stacked and not (holds and other.removed_at) else []
        # A conflict or a failed check of the other's is mended, if the integration has passed this one with it.
        passed = (proof := worktree.current_proof) and proof.outcome in ("proven", "untested")
        inherited = stacked and not (passed and other.obstacle)
        if other.removed_at or not (holds if inherited else {"flag", "review"} & set(holds)):
            continue
        if not stacked and await is_ancestor(repository, changeset.candidate.head, other.candidate.commit):
            continue  # It is the other that holds this one's work.
        not_its_own = other.base, *other.candidate.carries.values()
        theirs = await git(repository, "rev-list", other.candidate.commit, "--not", *not_its_own, "--")
        if carried & set(theirs.text.split()):
            why = why_held(store, other, holds, changeset.into)
            message = english(f"task {task_id} holds work of {other.task_id}, which is held: {why}")
            raise VivaError("CONFLICT", message, _LOOK.format(other.task_id))
    if below and not worktree.is_approved:
        start = [found] if (found := await resolve(repository, worktree.asked_base or worktree.base_ref)) else []
        walk = ("rev-list", "-1", "--no-merges", worktree.base, "--not", *vouched, *settled, *start, "--")
        if (stray := (await git(repository, *walk)).text) in carried:
            message = f"task {task_id} builds on {stray[:10]}, which its own task has since rewritten or given up"
            raise VivaError(
                "CONFLICT", message, f"See `git show {stray[:10]}`. To take it, `vivactl approve {task_id}`."
            )


async def _below(store: Store, worktree: Worktree) -> dict[str, Worktree]:
    """The worktrees in its repository of all the tasks that it comes after, as git shows them now."""
    found: dict[str, Worktree] = {}
    tasks = list(worktree.after)
    for task_id in tasks:
        await look_at(store, task_id)
        for each in latest_worktrees(store, task_id):
            found |= {each.id: each} if each.repository == worktree.repository else {}
            tasks += [id for id in each.after if id not in tasks]
    return found
