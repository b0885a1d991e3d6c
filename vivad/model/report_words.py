"""The report in words: for the terminal, the daily notification and the page alike."""

from collections.abc import Iterator
from pathlib import Path

from vivad.model.record import local_time
from vivad.model.report import Change, Clash, Entry, Forecast, Report, Skipped
from vivad.model.standing import flag_words, held_words, proof_words
from vivad.model.wording import counted, dollars, size_of_change

QUOTED_LINES = 6
QUOTED_LENGTH = 600
BRIEFLY = 20
LAND = "vivactl land"
Line = tuple[str, str | None]  # text, and its style


def headline(report: Report) -> str:
    tally = {
        "for you": len(report.attention) + len(report.questions),
        f"ready to merge{reservations(report)}": len(report.ready),
        "held": len(report.held),
        "failed": len(report.failed),
        "skipped": sum(each.count for each in report.skipped),
        "not finished": len(report.working),
        "done": len(report.done),
        "left out": report.omitted,
    }
    return ", ".join(f"{number:,} {what}" for what, number in tally.items() if number) or "Nothing happened"


def reservations(report: Report) -> str:
    proven, warned = sum(each.proven for each in report.ready), sum(bool(each.warnings) for each in report.ready)
    said = [f"{n:,} {what}" for n, what in ((proven, "proven"), (warned, "with a warning")) if n]
    return f" ({', '.join(said)})" if said else ""


def omissions(report: Report) -> Iterator[str]:
    if report.omitted:
        yield f"{report.omitted:,} more are left out. Narrow the report with --since."
    if report.older_omitted:
        yield f"{counted(report.older_omitted, 'older open task')} not looked at: see `vivactl worktree list`."


def period(report: Report) -> str:
    return f"{local_time(report.since)} to {local_time(report.until)}"


def spent(cost: float, runs: int, unpriced: int) -> str:
    if unpriced and not cost:
        return f"{counted(runs, 'run')}, cost unknown"
    return f"{dollars(cost)} for {counted(runs, 'run')}" + (f", {unpriced:,} unpriced" if unpriced else "")


def change_words(change: Change) -> str:
    if change.state in ("unchanged", "unknown"):
        return "changed nothing" if change.state == "unchanged" else "cannot be read"
    stat = size_of_change(change.files_changed, change.insertions, change.deletions)
    state = {"merged": "merged", "uncommitted": "not all committed", "removed": "worktree removed"}.get(change.state)
    state = "uncommitted" if change.only_uncommitted else state
    return ", ".join(filter(None, (stat if change.files_changed else None, state))) or "no change in the files"


def branch_words(entry: Entry, change: Change) -> str:
    return change.branch + f" in {Path(change.repository).name}" * (len(entry.changes) > 1)


def check_words(entry: Entry) -> str:
    if entry.check is None:
        return "no check" if entry.proven or not entry.changes else "no check, so nothing was tested"
    result = {True: "passed", False: "failed", None: "not run"}[entry.check.passed]
    return f"check {result}{' on an earlier version' * entry.stale}: {entry.check.command}"


def standing_words(entry: Entry) -> list[str]:
    return proof_words(entry.trials) if entry.trials or entry.state == "ready" else []


def steps(entry: Entry) -> list[str]:
    return [step for step in (entry.next, entry.deliver, *entry.remedies) if step]


def facts(entry: Entry) -> list[str]:
    said = [dollars(entry.cost_usd), entry.schedule and f"schedule {entry.schedule}"]
    return list(filter(None, [*said, f"pull request #{entry.pr}" if entry.pr else None, "closed" * entry.closed]))


def clash_words(clash: Clash, base: str, seen_from: str) -> str:
    other = (clash.other or base) if seen_from == clash.id else clash.id
    return f"conflicts with {other}" + (f" in {', '.join(clash.files)}" if clash.files else "")


def skipped_words(skipped: Skipped) -> str:
    return f"{counted(skipped.count, 'firing')}, the last on {local_time(skipped.last_at)}: {skipped.reason}"


def lines(report: Report) -> Iterator[Line]:
    yield headline(report), "bold"
    yield period(report), "dim"
    if report.attention or report.questions:
        yield from _heading("Needs you", "yellow")
    for notice in report.attention:
        yield f"  {notice.task_id + '  ' if notice.task_id else ''}{_flat(notice.text)[:QUOTED_LENGTH]}", None
        yield f"    → {_flat(notice.hint)}", "dim"
    yield from _entries(report.questions)
    yield from _to_merge(report)
    if report.failed:
        yield from (*_heading("Failed", "red"), *_entries(report.failed))
    if report.skipped:
        yield from _heading("Skipped", "cyan")
        yield from ((f"  {each.schedule}: {_flat(skipped_words(each))}", None) for each in report.skipped)
    for heading, entries in (("Not finished", report.working), ("Done, nothing to merge", report.done)):
        if entries:
            yield from (*_heading(heading, "cyan"), *_entries(entries[:BRIEFLY]))
        if len(entries) > BRIEFLY:
            yield f"  and {len(entries) - BRIEFLY} more: vivactl report --html FILE", "dim"
    for omission in omissions(report):
        yield from _heading(omission, "dim")
    if report.runs:
        yield from _heading(f"Cost (estimate): {spent(report.cost_usd, report.runs, report.unpriced_runs)}", "cyan")
        yield from ((f"  {m.member}: {spent(m.cost_usd, m.runs, m.unpriced_runs)}", None) for m in report.members)


def _to_merge(report: Report) -> Iterator[Line]:
    if report.ready:
        yield from (*_heading("Ready to merge", "green"), *_entries(report.ready))
        yield f"  → Merge all that is ready: {LAND}", None
    if report.held:
        yield from (*_heading("Held", "yellow"), *_entries(report.held))
    for forecast in report.forecasts:
        yield from _forecast(forecast)


def _heading(text: str, style: str) -> tuple[Line, Line]:
    return ("", None), (text, style)


def _entries(entries: list[Entry]) -> Iterator[Line]:
    for entry in entries:
        yield f"  {entry.id}  {entry.title}", "bold"
        after = [f"after {id}" for id in entry.after]
        yield f"    {' · '.join(filter(None, [entry.member, entry.verdict, *facts(entry), *after]))}", "dim"
        yield from _labelled("Task", entry.text if entry.text.strip() != entry.title else None)
        yield from _labelled("Why", entry.why)
        yield from _labelled("Agent", entry.summary)
        yield from _labelled("Left", "\n".join(entry.unfinished))
        yield from _labelled("Tried", "\n".join(entry.refusals), "yellow")
        yield from _labelled("Round", entry.rounds)
        yield from _labelled("Read", "\n".join(entry.reviews))
        for run in entry.runs[-3:]:
            if run.mode == "read_only" and run.id != entry.execution_id and not run.reviewed:
                yield from _labelled("Read", f"by {run.member}, {run.verdict}: {run.summary or ''}")
        evidence = [
            "; ".join(filter(None, (f"{branch_words(entry, change)}: {change_words(change)}", change.note)))
            for change in entry.changes
        ]
        evidence += [check_words(entry)] if entry.check or entry.changes else []
        yield from _labelled("Viva", "\n".join(evidence))
        if entry.check and entry.check.passed is False:
            yield from _labelled("Check", "\n".join((entry.check.output_tail or "").splitlines()[-QUOTED_LINES:]))
        yield from _labelled("Held", held_words(entry.held_by), "yellow")
        flags = sorted(entry.flags, key=lambda flag: not flag.holds)
        yield from _labelled("Flag", "\n".join(_flat(flag_words(flag)) for flag in flags), "yellow")
        yield from _labelled("Merge", "\n".join(standing_words(entry)))
        for trial in entry.trials:
            yield from _labelled("Check", "\n".join((trial.output or "").splitlines()[-QUOTED_LINES:]))
        yield from _labelled("Clash", "\n".join(entry.conflicts), "yellow")
        yield from _labelled("Hosts", entry.allow and f"refused: {', '.join(entry.refused_hosts)}", "yellow")
        yield from _labelled("Note", "\n".join(entry.warnings), "yellow")
        yield from ((f"    → {step}", "dim") for step in (entry.allow, *steps(entry)) if step)


def _labelled(label: str, text: str | None, style: str | None = None) -> Iterator[Line]:
    """Each line is marked, so that an agent's words cannot pass for the report's own."""
    quoted = [line for line in (text or "").splitlines() if line.strip()]
    quoted = [line[:QUOTED_LENGTH] + "…" * (len(line) > QUOTED_LENGTH) for line in quoted]
    for number, line in enumerate(quoted[:QUOTED_LINES] + ["…"] * (len(quoted) > QUOTED_LINES)):
        yield f"    {'' if number else label:<5} │ {line}", style


def _forecast(forecast: Forecast) -> Iterator[Line]:
    if forecast.order or forecast.held or forecast.alternatives or forecast.clashes or forecast.note:
        yield from _heading(f"Conflict forecast for {forecast.base} in {Path(forecast.repository).name}", "cyan")
    for label, ids, joint in (
        ("Merges cleanly in this order", forecast.order, " → "),
        ("Held back by a conflict", forecast.held, ", "),
        ("Other variants, to merge instead", forecast.alternatives, ", "),
    ):
        if ids:
            yield f"  {label}: {joint.join(ids)}", None
    for clash in forecast.clashes:
        yield f"  {clash.id} {_flat(clash_words(clash, forecast.base, clash.id))}", "yellow"
    if forecast.note:
        yield f"  {_flat(forecast.note)}", "yellow"


def _flat(text: str) -> str:
    return " ".join(text.split())
