"""Finishing work: delivering a branch, and clearing its worktree away."""

from typing import Any

from vivactl.client import Refusal
from vivactl.workbench.actions import Subject, place_of, task_of, variant_of
from vivactl.workbench.bench import Bench
from vivactl.workbench.dialogs import Section, document
from vivactl.workbench.forms import Field, Values, translated
from vivad.model.language import colon, marked, retold, sentences, tr
from vivad.model.report_words import review_words
from vivad.model.wording import size_of_change
from vivad.protocol.command import SomeTasks
from vivad.protocol.github import DELIVER, Delivered, DeliveredTask, Delivery
from vivad.protocol.task import CLOSE
from vivad.protocol.workbench import Place
from vivad.protocol.worktree import CLEAN, DIFF, Cleaning, DiffRequest

_WAYS = {
    "": marked("push, and open a pull request"),
    "draft": marked("push, and open a draft"),
    "no_pr": marked("only push the branch"),
    "merge": marked("merge into the local branch"),
}
_UNCOMMITTED = {
    "": marked("refuse, if there are any"),
    "include": marked("include them"),
    "leave": marked("leave them out"),
}


async def deliver(bench: Bench, subject: Subject) -> None:
    async def send(values: Values) -> DeliveredTask:
        bench.say(tr("Delivering…"))
        how: dict[str, Any] = {values["way"]: True} if values["way"] else {}
        how["uncommitted"] = values["uncommitted"] or None
        result = await bench.ask(DELIVER, Delivery(task, variant=variant, **how))
        assert not isinstance(result, list)
        return result

    task, variant = task_of(subject), variant_of(bench, subject)
    intro = "\n".join(
        colon(each.branch, size_of_change(each.files_changed, each.insertions, each.deletions))
        for each in await bench.ask(DIFF, DiffRequest(task, variant, stat=True))
    )
    fields = [
        Field("way", tr("How"), options=translated(_WAYS)),
        Field("uncommitted", tr("Uncommitted"), options=translated(_UNCOMMITTED)),
    ]
    if result := await bench.fill(colon(tr("Deliver"), subject and subject.title), tr("deliver"), fields, send, intro):
        await bench.read(tr("Delivered"), document(*map(_delivery, result.deliveries)))


def _delivery(each: Delivered) -> Section:
    into, remote = each.merged_into, each.pushed_to
    where = tr("Merged into {base}.", base=into) if into else tr("Pushed to {remote}.", remote=remote)
    return each.branch, list(filter(None, (where, each.url, *map(review_words, each.notes))))


async def clean(bench: Bench, subject: Subject) -> None:
    """One worktree, whatever it holds, or on a repository's row those that are finished with."""
    place = place_of(bench, subject)
    if place is None or place.kind == "folder":
        raise Refusal("USAGE", tr("This has no worktree."), tr("Move the cursor to a worktree or a repository."))
    if place.is_owners:
        raise Refusal(
            "USAGE", tr("This worktree is yours, and Viva never removes it."), tr("Use `git worktree remove`.")
        )
    meant = {each.id: each for each in bench.board.places if each.id and place.path in (each.path, each.repository)}
    plan = await bench.ask(CLEAN, Cleaning([*meant], discard=bool(place.id), dry_run=True)) if meant else None
    if not plan or not plan.removed:
        reason = retold(plan.kept[0].reason) if plan and place.id else tr("no worktree is both closed and merged")
        raise Refusal("CONFLICT", tr("Nothing to remove: {why}.", why=reason), "")
    losing = any(each.reason == "discarded" for each in plan.removed)
    warning = tr("Its work is NOT merged. A ref in the repository will keep it.") if losing else ""
    listed = [meant[each.id].title for each in plan.removed]
    verb = tr("discard") if losing else tr("remove")
    if await bench.confirm(tr("Clean up"), verb, (tr("Remove, with any terminals"), listed), ("", warning)):
        await _remove(bench, [meant[each.id] for each in plan.removed], discard=bool(place.id))


async def _remove(bench: Bench, worktrees: list[Place], discard: bool) -> None:
    """A task whose last worktree goes is closed."""
    done = await bench.ask(CLEAN, Cleaning([each.id for each in worktrees if each.id], discard=discard))
    removed = {each.id for each in done.removed}
    left = {each.task_id for each in bench.board.places if each.id not in removed}
    for worktree in (each for each in worktrees if each.id in removed):
        if worktree.task_id and not worktree.closed and worktree.task_id not in left:
            await bench.ask(CLOSE, SomeTasks(worktree.task_id))
        if worktree.path == bench.shown and worktree.repository:
            await bench.open_place(worktree.repository, stay=True)
        bench.terminals.close(worktree.path)
    notes = [tr("Kept: {why}.", why=retold(each.reason)) for each in done.kept]
    notes += [tr("Its work is at {ref}.", ref=each.recovery) for each in done.removed if each.recovery]
    bench.say(sentences([tr("Removed {n}.", n=len(removed)), *notes]))
