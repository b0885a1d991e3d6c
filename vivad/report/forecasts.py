"""The conflict forecast for the work that is to be merged, by repository and the branch that it is meant for.

A conflict that it finds goes on record with the worktree, so that the task is held everywhere, and not only here.
"""

from collections import defaultdict
from pathlib import Path

from msgspec.structs import replace

from vivad.git import forecast as trials
from vivad.git.own_objects import own_objects
from vivad.model.candidate import Proof
from vivad.model.errors import VivaError
from vivad.model.language import english
from vivad.model.report import Clash, Forecast
from vivad.model.report_words import clash_words
from vivad.report.night import Work
from vivad.report.patches import Merges
from vivad.system.remembered import remembered


async def forecasts(merges: Merges, to_merge: list[Work]) -> list[Forecast]:
    groups: dict[tuple[str, str, str | None], list[Work]] = defaultdict(list)
    for work in to_merge:
        for each in work.worktrees:
            if each.repository in work.results:
                groups[each.repository, *await merges.base_of(each)].append(work)
    held = {work.entry.id for work in to_merge if work.state == "held"}
    found = []
    for (repository, base, tip), group in groups.items():
        try:
            if tip is None:
                raise VivaError(
                    "NOT_FOUND", english(f"{repository} has no branch {base}"), english("Check it out once.")
                )
            found.append(await _forecast(merges, repository, base, tip, group, held))
        except VivaError as error:
            found.append(Forecast(repository, base, note=english(f"No forecast: {error.message}")))
    return found


async def _forecast(
    merges: Merges, repository: str, base: str, tip: str, group: list[Work], held: set[str]
) -> Forecast:
    """Work that is `held` for another cause has no place in the order, so it pushes nothing else out."""
    path, tasks = Path(repository), {work.entry.id: work.entry.task_id for work in group}
    commits = {work.entry.id: await merges.as_delivered(path, work.results[repository], tip) for work in group}
    proven = frozenset(
        work.entry.id for work in group if any(each.current_proof and not each.obstacle for each in work.as_seen)
    )

    async def without(ids: set[str]) -> trials.Forecast:
        return await _try(path, tip, tuple(each for each in commits.items() if each[0] not in ids), proven)

    found, tried = await without(set()), await without(held)
    # Variants are there to choose from, so only one of each task belongs in the order.
    chosen = {tasks[id]: id for id in reversed(tried.order)}
    others = [id for id in tasks if chosen.get(tasks[id], id) != id and id not in held]
    if set(others) & set(tried.order):
        tried = await without(held | set(others))
    clashes = [clash for clash in found.clashes if tasks[clash.id] != tasks.get(clash.other or "")]
    for work in group:
        id = work.entry.id
        own = [clash for clash in clashes if id in (clash.id, clash.other)]
        losing = [clash for clash in own if clash.other is None or ({clash.id, clash.other} - {id}) & set(tried.order)]
        if (id in tried.held and id not in others) or any(clash.other is None for clash in own):
            _record(work, repository, tip, losing, tasks)
        words = [clash_words(clash, base, id) for clash in own]
        words = words or [english("conflicts once the others are merged")] * (id in tried.held and id not in others)
        work.entry.conflicts += [each + f" ({path.name})" * (len(work.entry.changes) > 1) for each in words]
    conflicting = [work.entry.id for work in group if "conflict" in work.result.held_by]
    note = (
        None if found.complete else english("So many branches touch the same files that some conflicts are not named.")
    )
    return Forecast(
        repository, base, tried.order, conflicting, [id for id in others if id not in conflicting], clashes, note
    )


@remembered(20)
async def _try(
    repository: Path, tip: str, commits: tuple[tuple[str, str], ...], first: frozenset[str]
) -> trials.Forecast:
    with own_objects(repository):
        return await trials.forecast(repository, tip, dict(commits), first)


def _record(work: Work, repository: str, tip: str, clashes: list[Clash], tasks: dict[str, str]) -> None:
    others = [tasks[id] for clash in clashes for id in (clash.id, clash.other) if id and id != work.entry.id]
    files = list(dict.fromkeys(file for clash in clashes for file in clash.files))
    detail = None if clashes else english("It conflicts once the others are merged.")
    clash = Proof(work.results[repository], tip, "conflict", detail, list(dict.fromkeys(others)), files)
    for id, sighting in work.sightings.items():
        if sighting.worktree.repository == repository:
            work.sightings[id] = sighting._replace(seen=replace(sighting.seen, clash=clash))
