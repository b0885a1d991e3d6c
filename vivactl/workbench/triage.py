"""The morning in the workbench."""

import asyncio
from collections.abc import Iterable

from msgspec.structs import replace
from textual.content import Content

from vivactl.client import Refusal
from vivactl.landing import outcome_lines, plan_lines, planned
from vivactl.text import clean
from vivactl.triage import page
from vivactl.triage.morning import NOTES, WAYS, Morning
from vivactl.workbench.bench import Bench
from vivactl.workbench.colours import ACCENT, BAD, DIM, GOOD, WARN
from vivactl.workbench.forms import Field, Values
from vivad.model.report_words import Line
from vivad.model.wording import counted
from vivad.protocol.land import LAND

DIFF_LINES = 2000  # more would be slow to draw
_BORDERS = 6
_STYLES = {"bold": "bold", "dim": DIM, "red": BAD, "green": GOOD, "yellow": WARN, "cyan": ACCENT}


async def go_through(bench: Bench) -> None:
    morning = await asyncio.to_thread(Morning)
    if not morning.left:
        return bench.say("Nothing waits for you.")
    said: list[Line] | None = []
    while morning.left and said is not None:
        said = await _decide(bench, morning, said)
    if not morning.approved:
        return bench.say("You approved nothing, so nothing is landed.")
    return await _land(bench, morning)


async def _decide(bench: Bench, morning: Morning, said: list[Line]) -> list[Line] | None:
    """What came of it, to show above the next task. None if the owner has had enough."""

    async def send(values: Values) -> str:
        return await asyncio.to_thread(morning.decide, choice, values["text"])

    item, entry = morning.left[0], morning.left[0].entry
    account = await asyncio.to_thread(page.account, entry, bench.frame.width() - _BORDERS)
    diff = await asyncio.to_thread(page.diff, entry)
    if len(diff) > DIFF_LINES:
        rest = f"… {counted(len(diff) - DIFF_LINES, 'more line')}: vivactl diff {entry.task_id}"
        diff[DIFF_LINES:] = [(rest, "yellow")]
    content = _content([*said, *account, ("", None), *diff])
    key = await bench.choose(f"{morning.place}  {page.heading(entry)}", content, item.keys)
    if key is None:
        return None
    choice = item.keys[key]
    try:
        if choice in NOTES:
            field = Field("text", NOTES[choice], lines=3, required=True)
            intro = entry.why if choice == "answer" else None
            done = await bench.fill(f"{choice.capitalize()}: {entry.title}", choice, [field], send, intro or "")
        else:
            done = await asyncio.to_thread(morning.decide, choice)
    except Refusal as refusal:
        return [(f"{refusal.message} {refusal.hint}", "red"), ("", None)]
    return [(done, "dim"), ("", None)] if done else []


async def _land(bench: Bench, morning: Morning) -> None:
    approved: list[Line] = [(f"{each.id}  {each.title}", None) for each in morning.approved]
    way = await bench.choose(f"You approved {counted(len(approved), 'task')}", _content(approved), WAYS)
    if way is None:
        return
    landing = morning.landing(way)
    plan = await bench.ask(LAND, replace(landing, dry_run=True))
    verb = WAYS[way] if plan.landed or plan.closed else None
    if await bench.read("Land", _content(plan_lines(plan, landing)), verb):
        bench.say("Landing… The check may have to run again.")
        landed = await bench.ask(LAND, planned(landing, plan))
        await bench.read("Not all was landed" if landed.failed else "Landed", _content(outcome_lines(landed, plan)))


def _content(lines: Iterable[Line]) -> Content:
    """Nothing in the text is markup."""
    return Content.assemble(
        *((clean(text).expandtabs(4) + "\n", _STYLES.get(style or "", "")) for text, style in lines)
    )
