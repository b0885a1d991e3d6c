"""The screen of `vivactl status`."""

from typing import TYPE_CHECKING, Any

from vivactl.text import cell, columns, elapsed, fit, say, table, when
from vivad.model.language import colon, commas, names, notice_text, retold, tr, trc

if TYPE_CHECKING:  # a bare `vivactl status` does without msgspec
    from vivad.protocol.status import Integrating, Overview, RunGlance

ROWS = 10  # in each section, so that it stays one screen


def print_status(status: "Overview") -> None:
    daemon, counts = status.daemon, status.counts
    up = tr("Viva {version}, up {time}", version=daemon.version, time=elapsed(daemon.started_at))
    say(fit(colon(up, commas(workload(counts.running, counts.queued, daemon.paused))), columns()), "bold")
    if daemon.sandbox == "seatbelt-small":
        say(tr("Runs have the small sandbox profile. To go back: vivactl config set sandbox_profile full"), "yellow")
    if status.attention:
        say("\n" + tr("Needs you"), "yellow")
        for notice in status.attention[: ROWS // 2]:
            id = notice.task_id if notice.kind == "held" else notice.id
            say(fit(f"  {id}  {cell(notice.title)}" if notice.title else f"  {id}", columns()))
            say(fit(f"    {cell(notice_text(notice.kind, notice.text))}", columns()))
            say(fit(f"    → {cell(retold(notice.hint))}", columns()), "dim")
        _rest(counts.attention - ROWS // 2, "report")
    running = [(run.id, run.member, elapsed(run.started_at), *_place(status, run), run.title) for run in status.running]
    _section(tr("Running"), running, counts.running, "executions --status running")
    _section(tr("Integration"), [(each.repository, _doing(each)) for each in status.integrating], 0, "report")
    queued = [(each.task_id, each.member, each.title, retold(each.waiting)) for each in status.queued]
    _section(tr("Waiting"), queued, counts.queued, "queue list")
    upcoming = [(each.name, when(each.next_at), retold(each.rule)) for each in status.upcoming]
    _section(trc("firings", "Next"), upcoming, counts.schedules, "schedule list")
    _section(
        tr("Finished last"),
        [(run.id, run.member, retold(run.verdict), retold(run.task_state), run.title) for run in status.recent],
        0,
        "executions",
    )
    if daemon.in_pool:
        say("\n" + tr("What it runs for the pool is listed under the pool's first machine."), "dim")
    elif not (status.attention or status.running or status.queued or status.upcoming or status.recent):
        say("\n" + tr('Nothing yet. Hand over a task: vivactl run "TEXT" --to MEMBER'))


def workload(running: int, queued: int, paused: bool) -> list[str]:
    return [tr("{n} running", n=running), tr("{n} queued (paused)", n=queued) if paused else tr("{n} queued", n=queued)]


def _place(status: "Overview", run: "RunGlance") -> list[str]:
    """A column only while some run is on another machine."""
    if run.silent_since:
        return [tr("on {machine}, out of reach since {time}", machine=run.machine, time=when(run.silent_since))]
    return [tr("on {machine}", machine=run.machine) if run.machine else ""] * any(it.machine for it in status.running)


def _doing(it: "Integrating") -> str:
    if not it.started_at:
        return tr("waiting for its turn")
    return tr("checking {what}, for {time}", what=names(it.tasks) or tr("the base"), time=elapsed(it.started_at))


def _section(heading: str, rows: list[Any], total: int, listing: str) -> None:
    if rows:
        say(f"\n{heading}", "cyan")
        table(rows[:ROWS], indent=2)
        _rest(total - min(len(rows), ROWS), listing)


def _rest(count: int, listing: str) -> None:
    if count > 0:
        say(fit("  " + tr("and {n} more: {command}", n=count, command=f"vivactl {listing}"), columns()), "dim")
