"""Files a task under its project and workspace."""

from vivad.model.errors import VivaError
from vivad.model.work import Task
from vivad.viva import Viva


def file_under(viva: Viva, task: Task, project: str | None) -> None:
    """In the open transaction, before the task is stored."""
    if project is not None:
        raise VivaError("NOT_FOUND", f"there is no project {project!r}", "Leave --project out.")


def place_filters(viva: Viva, project: str | None, workspace: str | None) -> dict[str, object]:
    """Filters for `Table.newest`, on tasks or executions."""
    return {"project_id = ?": project, "workspace_id = ?": workspace}
