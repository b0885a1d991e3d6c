"""Files that the owner gives a task. Each is copied once, to a folder named for its content, and never changes."""

import hashlib
import os
from pathlib import Path

from vivad.agents.members import ResolvedMember
from vivad.model.errors import VivaError
from vivad.model.execution import Dispatch, RunSpec
from vivad.model.home import Home
from vivad.model.options import MOST_ATTACHED_BYTES
from vivad.model.work import Task
from vivad.protocol.events import TaskEdited
from vivad.runs.plan import Plan
from vivad.store.store import Store
from vivad.system.component import component
from vivad.system.untrusted import read_regular

MOST_FILES = 20
_OTHERWISE = "Let the run read it where it is, with --allow-read."


@component
class Attachments:
    store: Store
    home: Home

    def __post_init__(self) -> None:
        self._copies: dict[tuple[Path, int, int], Path] = {}  # a batch names the same files on every line

    def copy(self, paths: list[Path]) -> list[str]:
        """The paths of their copies."""
        _require_few(len(paths))
        return list(dict.fromkeys(str(self._copy(path)) for path in paths))

    def add(self, task: Task, copies: list[str]) -> None:
        """In the open transaction."""
        added = ["/".join(Path(copy).parts[-2:]) for copy in copies]
        self._change(task, list(dict.fromkeys([*task.attachments, *added])))

    def remove(self, task: Task, name: str) -> None:
        """In the open transaction."""
        kept = [each for each in task.attachments if Path(each).name != name]
        if kept == task.attachments:
            raise VivaError(
                "NOT_FOUND", f"task {task.id} has no attachment {name!r}", f"See `vivactl task show {task.id}`."
            )
        self._change(task, kept)

    def accept(self, dispatch: Dispatch, assignee: ResolvedMember) -> RunSpec:
        """They pass from the request to its task, so a continuation does not bring back one that was removed."""
        if not dispatch.options.attach:
            return dispatch.spec
        self.add(self.store[Task].get(dispatch.task_id), dispatch.options.attach)
        return dispatch.spec.with_options(attach=[])

    def paths(self, task: Task) -> list[Path]:
        paths = (self.home.attachments / each for each in task.attachments)
        return [path for path in paths if Path(os.path.normpath(path)).parent.parent == self.home.attachments]

    async def brief(self, plan: Plan) -> None:
        if paths := self.paths(plan.task):
            plan.readable += [path.parent for path in paths if path.is_file()]
            lines = [f"- {path}" if path.is_file() else f"- {path.name} is lost. Say so." for path in paths]
            plan.changes.append(
                "## Attachments\n\nThe owner gave these with the task. Read them.\n\n" + "\n".join(lines)
            )

    def _change(self, task: Task, attachments: list[str]) -> None:
        _require_few(len(attachments))
        if attachments != task.attachments:
            self.store.journal.append(TaskEdited(task.attachments, attachments, "attachments"), task)
            self.store[Task].update(task, attachments=attachments)

    def _copy(self, path: Path) -> Path:
        if path.is_relative_to(self.home.attachments) and path.is_file():  # as a schedule keeps it
            return path
        if not path.is_file() or not path.name.isprintable():
            cause = "is not a file with a plain name" if path.exists() else "does not exist"
            raise VivaError("INVALID", f"{path} {cause}", "Attach single files. For a folder, use --allow-read.")
        status = path.stat()
        if status.st_size > MOST_ATTACHED_BYTES:
            raise VivaError(
                "TOO_LARGE", f"{path} passes an attachment's limit of {MOST_ATTACHED_BYTES >> 20} MiB", _OTHERWISE
            )
        key = path, status.st_size, status.st_ctime_ns
        if not (key in self._copies and self._copies[key].is_file()):
            self._copies = dict(list(self._copies.items())[-MOST_FILES:]) | {key: self._write(path)}
        os.utime(self._copies[key].parent)  # so that it does not expire now
        return self._copies[key]

    def _write(self, path: Path) -> Path:
        if (content := read_regular(path, MOST_ATTACHED_BYTES)) is None:
            raise VivaError("INVALID", f"{path} cannot be read", "Check its permissions.")
        folder = self.home.attachments / hashlib.sha256(path.name.encode() + b"/" + content).hexdigest()[:16]
        if not (copy := folder / path.name).is_file():
            folder.mkdir(parents=True, exist_ok=True)
            with (draft := folder.with_suffix(".new")).open("wb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            draft.replace(copy)
        return copy


def _require_few(count: int) -> None:
    if count > MOST_FILES:
        raise VivaError("TOO_LARGE", f"a task may have {MOST_FILES} attachments at most", _OTHERWISE)
