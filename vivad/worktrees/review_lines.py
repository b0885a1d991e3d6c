"""What the rounds and reviews of a task's work have come to, for whoever shows the task."""

from vivad.model.execution import Execution
from vivad.model.language import english
from vivad.model.review_rules import asked_by_member, commits_of
from vivad.model.round_words import ALL_ROUNDS, IDLE_ROUND, review_line, rounds_line
from vivad.protocol.events import ExecutionNotContinued
from vivad.store.store import Store
from vivad.store.task_facts import not_continued, reviews_of
from vivad.worktrees.queries import latest_worktrees


def review_lines(store: Store, task_id: str, variant: str | None) -> list[str]:
    """Each member's last. One that a member asked for hides none of the others."""
    last = {(run.member_id, asked_by_member(run.spec)): run for run in reviews_of(store, task_id, variant)}
    commits = commits_of([each for each in latest_worktrees(store, task_id) if each.variant == variant]) if last else []
    return [review_line(run, store.member_name(run.member_id), commits) for run in last.values()]


def rounds_words(store: Store, runs: list[Execution]) -> str | None:
    """Of one variant's runs, oldest first. It also tells why a round or a review that was due did not start."""
    last = next((run for run in reversed(runs) if run.spec.mode == "write"), None)
    events = not_continued(store, last) if last and (last.options.fix or last.spec.reviewer) else []
    reasons = (each.decode(ExecutionNotContinued).reason for each in events)
    ending = [
        english(f"Viva started no further run: {why}")
        for why in reasons
        if not why.startswith((ALL_ROUNDS, IDLE_ROUND))
    ]
    return ". ".join(filter(None, (rounds_line(runs), *ending))) or None
