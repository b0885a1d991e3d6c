"""What the reviews of a task's work have said, for whoever shows the task."""

from vivad.model.review_rules import asked_by_member, commits_of
from vivad.model.round_words import review_line
from vivad.store.store import Store
from vivad.store.task_facts import reviews_of
from vivad.worktrees.queries import latest_worktrees


def review_lines(store: Store, task_id: str, variant: str | None) -> list[str]:
    """Each member's last. One that a member asked for hides none of the others."""
    last = {(run.member_id, asked_by_member(run.spec)): run for run in reviews_of(store, task_id, variant)}
    commits = commits_of([each for each in latest_worktrees(store, task_id) if each.variant == variant]) if last else []
    return [review_line(run, store.member_name(run.member_id), commits) for run in last.values()]
