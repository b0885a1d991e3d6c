"""Packs the git objects that the owner makes while a run can write the folders of loose ones.

Git makes a lock file in its folder whenever it adds, commits or fetches in the owner's checkout, and not for a run.
"""

import asyncio
from functools import partial
from pathlib import Path

import structlog

from viva_supervisor.system import Events
from vivad.git.layout import common_dir
from vivad.git.objects import pack_loose_objects
from vivad.model.errors import VivaError
from vivad.model.execution import Execution
from vivad.runs.run import Run
from vivad.system.background import Background
from vivad.system.component import component

PAUSE = 1.0  # seconds, so that a burst of commands makes one pack


@component
class ObjectGuard:
    background: Background

    def __post_init__(self) -> None:
        self._events = Events()
        self._writers: dict[Path, tuple[int, set[str]]] = {}  # by git folder: its watch, and the executions
        self._due: set[Path] = set()

    def watch(self, run: Run) -> None:
        execution = run.execution
        if execution.work_location.mode != "write" or execution.sandbox == "none" or execution.machine:
            return
        for repository in (Path(each.repository) for each in execution.checkouts):
            if not (common := common_dir(repository)).is_dir():
                continue
            if common not in self._writers:
                self._writers[common] = self._events.on_entry(common, partial(self._changed, repository)), set()
            self._writers[common][1].add(execution.id)
            if run.adopted:
                self._changed(repository)

    def forget(self, execution: Execution) -> None:
        for common, (watch, executions) in list(self._writers.items()):
            executions.discard(execution.id)
            if not executions:
                self._events.forget(watch)
                del self._writers[common]

    def _changed(self, repository: Path) -> None:
        if repository not in self._due:
            self._due.add(repository)
            self.background.spawn(self._pack(repository))

    async def _pack(self, repository: Path) -> None:
        await asyncio.sleep(PAUSE)
        self._due.discard(repository)
        try:
            await pack_loose_objects(repository)
        except (VivaError, OSError) as error:
            structlog.get_logger().warning("objects.not_packed", repository=str(repository), cause=str(error))
