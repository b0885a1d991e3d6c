"""The package caches that the integration builds with. No run can write them.

A trial runs its tasks' code, which can. So a cache serves again only if each task that has had it is in this trial
too, or has been merged.
"""

import asyncio
from collections.abc import Callable
from pathlib import Path

from vivad.git.layout import remove_tree
from vivad.model.trial import Trial

KEPT = 3  # for each repository
_TASKS = ".tasks"  # beside a cache, and out of a trial's reach


def choose_cache(folder: Path, trial: Trial, in_use: set[str | None], is_merged: Callable[[str], bool]) -> Path:
    """The latest that is fit for this trial, or a new one."""
    chosen = folder / trial.id
    for record in _latest_first(folder):
        tasks = record.read_text("utf-8").split()
        if str(record.with_suffix("")) not in in_use and all(id in trial.tasks or is_merged(id) for id in tasks):
            chosen = record.with_suffix("")
            break
    chosen.mkdir(parents=True, exist_ok=True)
    draft = chosen.with_suffix(".new")
    draft.write_text(" ".join(trial.tasks), "utf-8")
    draft.replace(chosen.with_suffix(_TASKS))
    return chosen


async def drop_old_caches(folder: Path, in_use: set[str | None]) -> None:
    for record in _latest_first(folder)[KEPT:]:
        if str(record.with_suffix("")) not in in_use:
            record.unlink(missing_ok=True)
            await asyncio.to_thread(remove_tree, record.with_suffix(""))


def _latest_first(folder: Path) -> list[Path]:
    return sorted(folder.glob(f"*{_TASKS}"), key=lambda record: -record.stat().st_mtime_ns)
