"""The morning in the workbench."""

import asyncio
from collections.abc import Iterable

from msgspec.structs import replace
from textual.content import Content

from vivactl.client import Refusal
from vivactl.landing import outcome_lines, plan_lines, planned
from vivactl.text import clean
from vivactl.triage import page
from vivactl.triage.morning import NOTES, Morning, ways
from vivactl.workbench.bench import Bench
from vivactl.workbench.colours import ACCENT, BAD, DIM, GOOD, WARN
from vivactl.workbench.forms import Field, Values
from vivad.model.language import colon, tr, trn
from vivad.model.report_words import Line, why_words
from vivad.protocol.land import LAND

DIFF_LINES = 2000  # more would be slow to draw
_BORDERS = 6
_STYLES = {"bold": "bold", "dim": DIM, "red": BAD, "green": GOOD, "yellow": WARN, "cyan": ACCENT}


async def go_through(bench: Bench) -> None:
    morning = await asyncio.to_thread(Morning)
    if not morning.left:
        return bench.say(tr("Nothing waits for you."))
    said: list[Line] | None = []
    while morning.left and said is not None:
        said = await _decide(bench, morning, said)
    if not morning.approved:
        return bench.say(tr("You approved nothing, so nothing is landed."))
    return await _land(bench, morning)


async def _decide(bench: Bench, morning: Morning, said: list[Line]) -> list[Line] | None:
    """What came of it, to show above the next task. None if the owner has had enough."""

    async def send(values: Values) -> str:
        return await asyncio.to_thread(morning.decide, choice, values["text"])

    item, entry = morning.left[0], morning.left[0].entry
    account = await asyncio.to_thread(page.account, entry, bench.frame.width() - _BORDERS)
    diff = await asyncio.to_thread(page.diff, entry)
    if len(diff) > DIFF_LINES:
        rest = colon(
            trn("… {n:,} more line", "… {n:,} more lines", len(diff) - DIFF_LINES), f"vivactl diff {entry.task_id}"
        )
        diff[DIFF_LINES:] = [(rest, "yellow")]
    content = _content([*said, *account, ("", None), *diff])
    key = await bench.choose(f"{morning.place}  {page.heading(entry)}", content, item.labels)
    if key is None:
        return None
    choice = item.keys[key]
    try:
        if choice in NOTES:
            field = Field("text", tr(NOTES[choice]), lines=3, required=True)
            intro = why_words(entry) if choice == "answer" else None
            done = await bench.fill(colon(tr(choice).capitalize(), entry.title), tr(choice), [field], send, intro or "")
        else:
            done = await asyncio.to_thread(morning.decide, choice)
    except Refusal as refusal:
        return [(refusal.told(" "), "red"), ("", None)]
    return [(done, "dim"), ("", None)] if done else []


async def _land(bench: Bench, morning: Morning) -> None:
    approved: list[Line] = [(f"{each.id}  {each.title}", None) for each in morning.approved]
    title = trn("You approved {n:,} task", "You approved {n:,} tasks", len(approved))
    way = await bench.choose(title, _content(approved), ways())
    if way is None:
        return
    landing = morning.landing(way)
    plan = await bench.ask(LAND, replace(landing, dry_run=True))
    verb = ways()[way] if plan.landed or plan.closed else None
    if await bench.read(tr("Land"), _content(plan_lines(plan, landing)), verb):
        bench.say(tr("Landing… The check may have to run again."))
        landed = await bench.ask(LAND, planned(landing, plan))
        await bench.read(
            tr("Not all was landed") if landed.failed else tr("Landed"), _content(outcome_lines(landed, plan))
        )


def _content(lines: Iterable[Line]) -> Content:
    """Nothing in the text is markup."""
    return Content.assemble(
        *((clean(text).expandtabs(4) + "\n", _STYLES.get(style or "", "")) for text, style in lines)
    )
