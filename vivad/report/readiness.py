"""Whether work that succeeded is really there to merge, and what the owner should know before merging it."""

from collections import defaultdict
from collections.abc import Iterator

from msgspec.structs import replace

from vivad.model.language import english
from vivad.model.report import Entry
from vivad.model.standing import steps_for_held
from vivad.report.night import Work
from vivad.report.trials import trials_of
from vivad.store.store import Store


def forget_clashes(night: list[Work]) -> None:
    """The forecast is about to be made anew."""
    for work in night:
        for id, sighting in work.sightings.items():
            work.sightings[id] = sighting._replace(seen=replace(sighting.seen, clash=None))


def sort_out(night: list[Work]) -> None:
    """Call it once git has been asked, and before the forecast."""
    by_task = _by_task(night)
    for work in night:
        if work.entry.changes or work.state in ("ready", "held"):
            _place(work, by_task[work.entry.task_id])


def conclude(store: Store, night: list[Work]) -> None:
    """Call it after the forecast, which may hold more."""
    by_task = _by_task(night)
    for work in night:
        entry, result = work.entry, work.result
        work.state = result.state if work.to_merge else work.state
        entry.state, entry.proven, entry.flags, entry.held_by = work.state, result.proven, result.flags, result.held_by
        entry.trials = trials_of(store, work.as_seen) if work.section not in ("working", "done") else []
    for work in (each for each in night if each.to_merge):
        entry = work.entry
        below = [each for id in entry.after for each in by_task[id] if not each.passed_over]
        entry.warnings = [*_about_staleness(entry.stale, bool(entry.check)), *_about_files(entry)]
        entry.warnings += _about_what_it_builds_on(entry, below)
        which = entry.task_id + (f" --variant {entry.variant}" if entry.variant else "")
        entry.next = f"vivactl diff {which}"
        if work.state == "held":
            entry.remedies = steps_for_held(which, entry.execution_id, work.result, entry.trials)
        else:
            loose = " --uncommitted include" if "uncommitted" in _states(work) else ""
            entry.deliver = f"vivactl deliver {which}{' --merge' * work.no_remote}{loose}"


def _by_task(night: list[Work]) -> dict[str, list[Work]]:
    by_task: dict[str, list[Work]] = defaultdict(list)
    for work in night:
        by_task[work.entry.task_id].append(work)
    return by_task


def _place(work: Work, variants: list[Work]) -> None:
    entry = work.entry
    work.state = work.result.state
    if work.state == "needs_you" and not entry.next:
        causes = "; ".join(change.note or "" for change in entry.changes if change.state == "unknown")
        work.older, entry.why = False, english(f"It cannot be merged as it stands: {causes}")
        entry.next = english(f"vivactl worktree list, or give it up: vivactl task close {entry.task_id}")
    elif work.to_merge and any(_states(other) - {"unchanged"} == {"merged"} for other in variants):
        work.passed_over, entry.why = True, english("Another variant is merged.")


def _about_staleness(stale: bool, checked: bool) -> Iterator[str]:
    if stale:
        yield english(
            f"Its files were changed after {'its check, which has not run again' if checked else 'its last run'}."
        )


def _about_files(entry: Entry) -> Iterator[str]:
    if any(change.only_uncommitted for change in entry.changes):
        yield english("All that it has to merge is uncommitted: `git merge` would bring nothing.")
    elif any(change.state == "uncommitted" for change in entry.changes):
        yield english("Some of it is uncommitted, and `git merge` would leave that out.")


def _about_what_it_builds_on(entry: Entry, below: list[Work]) -> Iterator[str]:
    for work in below:
        other = work.entry
        if work.section == "failed":
            yield english(f"It holds work of {other.id}, which has failed since.")
        elif work.section == "held":
            yield english(f"It holds work of {other.id}, which is held.")
        elif other.closed and "unmerged" in _states(work):
            yield english(f"It holds work of {other.id}, which was closed without being merged.")
        elif other.stale or any(
            run.mode == "write" and run.started_at > entry.runs[0].started_at for run in other.runs
        ):
            yield english(f"It started from {other.id}, which was worked on again.")


def _states(work: Work) -> set[str]:
    return {change.state for change in work.entry.changes}
