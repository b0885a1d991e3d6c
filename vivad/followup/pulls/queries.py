"""The SQL of following."""

from vivad.followup.pulls.records import Follow
from vivad.model.candidate import Candidate
from vivad.model.check import Check
from vivad.store.store import Store


def active_follows(store: Store) -> list[Follow]:
    return store[Follow].where("active ORDER BY rowid")


def follows_of(store: Store, task_id: str) -> list[Follow]:
    return store[Follow].where("active AND task_id = ?", task_id)


def last_check_of(store: Store, task_id: str, candidate: Candidate) -> Check | None:
    """A check names only the commit of the task's first repository. For the others, its run tells."""
    clause = """task_id = ? AND purpose != 'integration' AND ("commit" = ? OR execution_id = ?) ORDER BY rowid DESC"""
    return store[Check].first(clause, task_id, candidate.commit, candidate.execution_id)
