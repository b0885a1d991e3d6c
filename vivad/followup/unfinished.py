"""Notes of what was left unfinished last until a later run has done the work."""

from vivad.followup.queries import notes_since
from vivad.model.execution import Execution
from vivad.model.work import Task
from vivad.store.store import Store


def clear_finished_notes(store: Store, run: Execution) -> None:
    """Its brief told it of them, and it could have left them again. A review or a round is asked for something else."""
    if not run.success or run.spec.reviews or run.spec.round or run.options.variant:
        return
    task = store[Task].get(run.task_id)
    if task.unfinished and (not task.has_worktree or (run.writes and run.changed)):
        standing = notes_since(store, task.id, run.started_at)
        store[Task].update(task, unfinished=[note for note in task.unfinished if note in standing])
