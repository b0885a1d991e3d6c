"""Whether work that succeeded is really there to merge, and what the owner should know before merging it."""

from collections import defaultdict
from collections.abc import Iterator

from msgspec.structs import replace

from vivad.model.report import Entry
from vivad.model.task_result import task_result
from vivad.report.night import Work
from vivad.worktrees.results import work_state


def sort_out(night: list[Work]) -> None:
    """Call it once git has been asked."""
    by_task: dict[str, list[Work]] = defaultdict(list)
    for work in night:
        by_task[work.entry.task_id].append(work)
    for work in night:
        if work.seen or work.state == "ready":
            _place(work, by_task[work.entry.task_id])
    for work in night:
        if work.section == "ready":
            entry = work.entry
            below = [each for id in entry.after for each in by_task[id] if not each.passed_over]
            entry.warnings = [*_about_itself(entry), *_about_what_it_builds_on(entry, below)]
            variant = f" --variant {entry.variant}" if entry.variant else ""
            loose = " --uncommitted include" if "uncommitted" in _states(work) else ""
            entry.next = f"vivactl diff {entry.task_id}{variant}"
            entry.deliver = f"vivactl deliver {entry.task_id}{variant}{' --merge' * work.no_remote}{loose}"


def _place(work: Work, variants: list[Work]) -> None:
    entry = work.entry
    work.state = task_result(replace(work.facts, work=work_state(work.task, work.seen))).state
    if work.state == "needs_you" and not entry.next:
        causes = "; ".join(change.note or "" for change in entry.changes if change.state == "unknown")
        work.older, entry.why = False, f"It cannot be merged as it stands: {causes}"
        entry.next = f"vivactl worktree list, or give it up: vivactl task close {entry.task_id}"
    elif work.state == "ready" and any(_states(other) - {"unchanged"} == {"merged"} for other in variants):
        work.passed_over, entry.why = True, "Another variant is merged."


def _about_itself(entry: Entry) -> Iterator[str]:
    if entry.stale and not entry.check:
        yield "Its files were changed after its last run."
    elif entry.stale:
        yield "Its files were changed after its check, which has not run again."
    if any(change.only_uncommitted for change in entry.changes):
        yield "All that it has to merge is uncommitted: `git merge` would bring nothing."
    elif any(change.state == "uncommitted" for change in entry.changes):
        yield "Some of it is uncommitted, and `git merge` would leave that out."


def _about_what_it_builds_on(entry: Entry, below: list[Work]) -> Iterator[str]:
    for work in below:
        other = work.entry
        if work.section == "failed":
            yield f"It holds work of {other.id}, which has failed since."
        elif other.closed and "unmerged" in _states(work):
            yield f"It holds work of {other.id}, which was closed without being merged."
        elif other.stale or any(
            run.mode == "write" and run.started_at > entry.runs[0].started_at for run in other.runs
        ):
            yield f"It started from {other.id}, which was worked on again."


def _states(work: Work) -> set[str]:
    return {change.state for change in work.entry.changes}
