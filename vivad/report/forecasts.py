"""The conflict forecast for the work that is ready, by repository and the branch that it is meant for."""

from collections import defaultdict
from pathlib import Path

from vivad.delivery.signing import with_twins
from vivad.delivery.targets import meant_for, newest_tip
from vivad.git.forecast import forecast
from vivad.model.errors import VivaError
from vivad.model.report import Forecast
from vivad.model.report_words import clash_words
from vivad.report.night import Work
from vivad.store.store import Store


async def forecasts(store: Store, ready: list[Work]) -> list[Forecast]:
    groups: dict[tuple[str, str], list[Work]] = defaultdict(list)
    targets: dict[tuple[str, str], str] = {}
    for work in ready:
        for each in work.worktrees:
            if each.repository in work.results:
                if (base := (each.repository, each.base_ref)) not in targets:
                    targets[base] = await _target(*base)
                groups[each.repository, targets[base]].append(work)
    return [await _forecast(store, repository, base, group) for (repository, base), group in groups.items()]


async def _target(repository: str, base_ref: str) -> str:
    try:
        return await meant_for(Path(repository), base_ref)
    except VivaError:
        return base_ref  # whose forecast then says what is wrong


async def _forecast(store: Store, repository: str, base: str, group: list[Work]) -> Forecast:
    path, tasks = Path(repository), {work.entry.id: work.entry.task_id for work in group}
    try:
        target = await newest_tip(path, base)
        commits = {work.entry.id: await with_twins(store, path, work.results[repository], target) for work in group}
        found = tried = await forecast(path, target, commits)
        # Variants are there to choose from, so only one of each task belongs in the order.
        chosen = {tasks[id]: id for id in reversed(found.order)}
        others = [id for id in tasks if chosen.get(tasks[id], id) != id]
        if set(others) & set(found.order):
            tried = await forecast(path, target, {id: commit for id, commit in commits.items() if id not in others})
    except VivaError as error:
        return Forecast(repository, base, note=f"No forecast: {error.message}")
    clashes = [clash for clash in found.clashes if tasks[clash.id] != tasks.get(clash.other or "")]
    held = [id for id in tried.held if id not in others]
    for entry in (work.entry for work in group):
        own = [clash_words(clash, base, entry.id) for clash in clashes if entry.id in (clash.id, clash.other)]
        own = own or ["conflicts once the others are merged"] * (entry.id in held)
        entry.conflicts += [words + f" ({path.name})" * (len(entry.changes) > 1) for words in own]
    note = None if found.complete else "So many branches touch the same files that some conflicts are not named."
    return Forecast(repository, base, tried.order, held, others, clashes, note)
