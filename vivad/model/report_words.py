"""The report in words: for the terminal, the daily notification and the page alike."""

from collections.abc import Iterator
from pathlib import Path

from vivad.model.language import (
    colon,
    commas,
    english,
    names,
    notice_text,
    padded,
    retold,
    semicolons,
    tr,
    trc,
    trn,
    width,
)
from vivad.model.record import local_time
from vivad.model.report import Change, Clash, Entry, Forecast, Report, Skipped
from vivad.model.standing import flag_words, held_words, proof_words
from vivad.model.wording import dollars, size_of_change

QUOTED_LINES = 6
QUOTED_LENGTH = 600
BRIEFLY = 20
LAND = "vivactl land"
Line = tuple[str, str | None]  # text, and its style


def headline(report: Report) -> str:
    return commas(map(retold, tally(report)))


def tally(report: Report) -> list[str]:
    """In English, as the journal records a notification's title."""
    ready, reserved = english(f"{len(report.ready):,} ready to merge"), ", ".join(_reserved(report))
    counts = {
        english("{n:,} for you"): len(report.attention) + len(report.questions),
        f"{ready} ({reserved})" if reserved else ready: len(report.ready),
        english("{n:,} held"): len(report.held),
        english("{n:,} failed"): len(report.failed),
        english("{n:,} skipped"): sum(each.count for each in report.skipped),
        english("{n:,} not finished"): len(report.working),
        english("{n:,} done"): len(report.done),
        english("{n:,} left out"): report.omitted,
    }
    nothing = english("No tasks of its own") if report.in_pool else english("Nothing happened")
    return [what.format(n=n) for what, n in counts.items() if n] or [nothing]


def _reserved(report: Report) -> list[str]:
    proven, warned = sum(each.proven for each in report.ready), sum(bool(each.warnings) for each in report.ready)
    return [english(f"{proven:,} proven")] * bool(proven) + [english(f"{warned:,} with a warning")] * bool(warned)


def reservations(report: Report) -> str:
    said = commas(map(retold, _reserved(report)))
    return said and tr("{text} ({aside})", text="", aside=said)


def omissions(report: Report) -> Iterator[str]:
    if report.in_pool:
        yield tr("What it runs for the pool is listed under the pool's first machine.")
    if report.omitted:
        yield tr("{n:,} more are left out. Narrow the report with --since.", n=report.omitted)
    if report.older_omitted:
        yield trn(
            "{n:,} older open task not looked at: see `vivactl worktree list`.",
            "{n:,} older open tasks not looked at: see `vivactl worktree list`.",
            report.older_omitted,
        )


def period(report: Report) -> str:
    return tr("{start} to {end}", start=local_time(report.since), end=local_time(report.until))


def spent(cost: float, runs: int, unpriced: int) -> str:
    counted = trn("{n:,} run", "{n:,} runs", runs)
    if unpriced and not cost:
        return tr("{runs}, cost unknown", runs=counted)
    said = tr("{cost} for {runs}", cost=dollars(cost), runs=counted)
    return commas((said, tr("{n:,} unpriced", n=unpriced) if unpriced else None))


def total_cost(report: Report) -> str:
    return tr("Cost (estimate): {spent}", spent=spent(report.cost_usd, report.runs, report.unpriced_runs))


def change_words(change: Change) -> str:
    if change.state in ("unchanged", "unknown"):
        return tr("changed nothing") if change.state == "unchanged" else tr("cannot be read")
    stat = size_of_change(change.files_changed, change.insertions, change.deletions)
    states = {"merged": tr("merged"), "uncommitted": tr("not all committed"), "removed": tr("worktree removed")}
    state = tr("uncommitted") if change.only_uncommitted else states.get(change.state)
    return commas((stat if change.files_changed else None, state)) or tr("no change in the files")


def in_repository(text: str, entry: Entry, change: Change) -> str:
    """It is named if the task has several."""
    return (
        tr("{what} in {repository}", what=text, repository=Path(change.repository).name) if entry.changes[1:] else text
    )


def branch_words(entry: Entry, change: Change) -> str:
    return in_repository(change.branch, entry, change)


def check_words(entry: Entry) -> str:
    if entry.check is None:
        return tr("no check") if entry.proven or not entry.changes else tr("no check, so nothing was tested")
    result = {True: tr("check passed"), False: tr("check failed"), None: tr("check not run")}[entry.check.passed]
    return colon(tr("{result} on an earlier version", result=result) if entry.stale else result, entry.check.command)


def why_words(entry: Entry) -> str:
    """A question is in the agent's own words. If more went wrong, Viva says so in a last line."""
    if entry.state != "needs_you" or "question" not in entry.verdict:
        return retold(entry.why)
    question, _, last = (entry.why or "").rpartition("\n")
    return f"{question}\n{retold(last)}" if question and entry.verdict != "completed (question)" else entry.why or ""


def review_words(line: str) -> str:
    """What follows the colon is the reviewer's own."""
    conclusion, found, text = line.partition("): ")
    return colon(retold(f"{conclusion})"), text) if found else retold(line)


def standing_words(entry: Entry) -> list[str]:
    return proof_words(entry.trials) if entry.trials or entry.state == "ready" else []


def steps(entry: Entry) -> list[str]:
    return [retold(step) for step in (entry.next, entry.deliver, *entry.remedies) if step]


def facts(entry: Entry) -> list[str]:
    said = [dollars(entry.cost_usd), entry.schedule and tr("schedule {name}", name=entry.schedule)]
    said += [tr("pull request #{number}", number=entry.pr) if entry.pr else None, tr("closed") * entry.closed]
    return list(filter(None, said))


def clash_words(clash: Clash, base: str, seen_from: str) -> str:
    other, files = (clash.other or base) if seen_from == clash.id else clash.id, ", ".join(clash.files)
    return english(f"conflicts with {other} in {files}") if files else english(f"conflicts with {other}")


def skipped_words(skipped: Skipped) -> str:
    last = local_time(skipped.last_at)
    said = trn("{n:,} firing, the last on {time}", "{n:,} firings, the last on {time}", skipped.count, time=last)
    return colon(said, retold(skipped.reason))


def lines(report: Report) -> Iterator[Line]:
    yield headline(report), "bold"
    yield period(report), "dim"
    if report.attention or report.questions:
        yield from _heading(tr("Needs you"), "yellow")
    for notice in report.attention:
        text = _flat(notice_text(notice.kind, notice.text))[:QUOTED_LENGTH]
        yield f"  {notice.task_id + '  ' if notice.task_id else ''}{text}", None
        yield f"    → {_flat(retold(notice.hint))}", "dim"
    yield from _entries(report.questions)
    yield from _to_merge(report)
    if report.failed:
        yield from (*_heading(tr("Failed"), "red"), *_entries(report.failed))
    if report.skipped:
        yield from _heading(tr("Skipped"), "cyan")
        yield from ((f"  {colon(each.schedule, _flat(skipped_words(each)))}", None) for each in report.skipped)
    for heading, entries in ((tr("Not finished"), report.working), (tr("Done, nothing to merge"), report.done)):
        if entries:
            yield from (*_heading(heading, "cyan"), *_entries(entries[:BRIEFLY]))
        if len(entries) > BRIEFLY:
            yield (
                "  " + tr("and {n} more: {command}", n=len(entries) - BRIEFLY, command="vivactl report --html FILE"),
                "dim",
            )
    for omission in omissions(report):
        yield from _heading(omission, "dim")
    if report.runs:
        yield from _heading(total_cost(report), "cyan")
        yield from (("  " + colon(m.member, spent(m.cost_usd, m.runs, m.unpriced_runs)), None) for m in report.members)


def _to_merge(report: Report) -> Iterator[Line]:
    if report.ready:
        yield from (*_heading(tr("Ready to merge"), "green"), *_entries(report.ready))
        yield "  → " + tr("Merge all that is ready: {command}", command=LAND), None
    if report.held:
        yield from (*_heading(tr("Held"), "yellow"), *_entries(report.held))
    for forecast in report.forecasts:
        yield from _forecast(forecast)


def _heading(text: str, style: str) -> tuple[Line, Line]:
    return ("", None), (text, style)


def _entries(entries: list[Entry]) -> Iterator[Line]:
    for entry in entries:
        yield f"  {entry.id}  {entry.title}", "bold"
        after = [tr("after {id}", id=id) for id in entry.after]
        yield f"    {' · '.join(filter(None, [entry.member, retold(entry.verdict), *facts(entry), *after]))}", "dim"
        yield from _labelled(tr("Task"), entry.text if entry.text.strip() != entry.title else None)
        yield from _labelled(tr("Why"), why_words(entry))
        yield from _labelled(tr("Agent"), entry.summary)
        yield from _labelled(tr("Left"), "\n".join(entry.unfinished))
        yield from _labelled(tr("Tried"), "\n".join(map(retold, entry.refusals)), "yellow")
        yield from _labelled(tr("Round"), retold(entry.rounds))
        yield from _labelled(tr("Read"), "\n".join(map(review_words, entry.reviews)))
        for run in entry.runs[-3:]:
            if run.mode == "read_only" and run.id != entry.execution_id and not run.reviewed:
                by = tr("by {member}, {verdict}", member=run.member, verdict=retold(run.verdict))
                yield from _labelled(tr("Read"), colon(by, run.summary or ""))
        evidence = [
            semicolons((colon(branch_words(entry, change), change_words(change)), retold(change.note)))
            for change in entry.changes
        ]
        evidence += [check_words(entry)] if entry.check or entry.changes else []
        yield from _labelled("Viva", "\n".join(evidence))
        if entry.check and entry.check.passed is False:
            yield from _labelled(tr("Check"), "\n".join((entry.check.output_tail or "").splitlines()[-QUOTED_LINES:]))
        yield from _labelled(tr("Held"), held_words(entry.held_by), "yellow")
        flags = sorted(entry.flags, key=lambda flag: not flag.holds)
        yield from _labelled(tr("Flag"), "\n".join(_flat(flag_words(flag)) for flag in flags), "yellow")
        yield from _labelled(tr("Merge"), "\n".join(standing_words(entry)))
        for trial in entry.trials:
            yield from _labelled(tr("Check"), "\n".join((trial.output or "").splitlines()[-QUOTED_LINES:]))
        yield from _labelled(tr("Clash"), "\n".join(map(retold, entry.conflicts)), "yellow")
        refused = entry.allow and tr("refused: {hosts}", hosts=names(entry.refused_hosts))
        yield from _labelled(tr("Hosts"), refused, "yellow")
        yield from _labelled(trc("a warning", "Note"), "\n".join(map(retold, entry.warnings)), "yellow")
        yield from ((f"    → {step}", "dim") for step in (entry.allow, *steps(entry)) if step)


def _labelled(label: str, text: str | None, style: str | None = None) -> Iterator[Line]:
    """Each line is marked, so that an agent's words cannot pass for the report's own."""
    quoted = [line for line in (text or "").splitlines() if line.strip()]
    quoted = [line[:QUOTED_LENGTH] + "…" * (len(line) > QUOTED_LENGTH) for line in quoted]
    for number, line in enumerate(quoted[:QUOTED_LINES] + ["…"] * (len(quoted) > QUOTED_LINES)):
        yield f"    {padded('' if number else label, width(tr('Agent')))} │ {line}", style


def forecast_title(forecast: Forecast) -> str:
    return tr("Conflict forecast for {base} in {name}", base=forecast.base, name=Path(forecast.repository).name)


def _forecast(forecast: Forecast) -> Iterator[Line]:
    if forecast.order or forecast.held or forecast.alternatives or forecast.clashes or forecast.note:
        yield from _heading(forecast_title(forecast), "cyan")
    for label, ids, joint in (
        (tr("Merges cleanly in this order"), forecast.order, " → "),
        (tr("Held back by a conflict"), forecast.held, trc("between names", ", ")),
        (tr("Other variants, to merge instead"), forecast.alternatives, trc("between names", ", ")),
    ):
        if ids:
            yield f"  {colon(label, joint.join(ids))}", None
    for clash in forecast.clashes:
        yield f"  {clash.id} {_flat(retold(clash_words(clash, forecast.base, clash.id)))}", "yellow"
    if forecast.note:
        yield f"  {_flat(retold(forecast.note))}", "yellow"


def _flat(text: str) -> str:
    return " ".join(text.split())
