"""The screen of `vivactl status`."""

from typing import TYPE_CHECKING, Any

from vivactl.text import cell, columns, elapsed, fit, say, table, when

if TYPE_CHECKING:  # a bare `vivactl status` does without msgspec
    from vivad.protocol.status import Integrating, Overview

ROWS = 10  # in each section, so that it stays one screen


def print_status(status: "Overview") -> None:
    daemon, counts = status.daemon, status.counts
    work = f"{counts.running} running, {counts.queued} queued{' (paused)' if daemon.paused else ''}"
    say(fit(f"Viva {daemon.version}, up {elapsed(daemon.started_at)}: {work}", columns()), "bold")
    if daemon.sandbox == "seatbelt-small":
        say("Runs have the small sandbox profile. To go back: vivactl config set sandbox_profile full", "yellow")
    if status.attention:
        say("\nNeeds you", "yellow")
        for notice in status.attention[: ROWS // 2]:
            say(fit(f"  {notice.id}  {cell(notice.title)}" if notice.title else f"  {notice.id}", columns()))
            say(fit(f"    {cell(notice.text)}", columns()))
            say(fit(f"    → {cell(notice.hint)}", columns()), "dim")
        _rest(counts.attention - ROWS // 2, "report")
    running = [(run.id, run.member, elapsed(run.started_at), run.title) for run in status.running]
    _section("Running", running, counts.running, "executions --status running")
    _section("Integration", [(each.repository, _doing(each)) for each in status.integrating], 0, "report")
    _section("Waiting", [(q.task_id, q.member, q.title, q.waiting) for q in status.queued], counts.queued, "queue list")
    _section("Next", [(s.name, when(s.next_at), s.rule) for s in status.upcoming], counts.schedules, "schedule list")
    _section(
        "Finished last",
        [(run.id, run.member, run.verdict, run.task_state, run.title) for run in status.recent],
        0,
        "executions",
    )
    if not (status.attention or status.running or status.queued or status.upcoming or status.recent):
        say('\nNothing yet. Hand over a task: vivactl run "TEXT" --to MEMBER')


def _doing(it: "Integrating") -> str:
    if not it.started_at:
        return "waiting for its turn"
    return f"checking {', '.join(it.tasks) or 'the base'}, for {elapsed(it.started_at)}"


def _section(heading: str, rows: list[Any], total: int, listing: str) -> None:
    if rows:
        say(f"\n{heading}", "cyan")
        table(rows[:ROWS], indent=2)
        _rest(total - min(len(rows), ROWS), listing)


def _rest(count: int, listing: str) -> None:
    if count > 0:
        say(fit(f"  and {count} more: vivactl {listing}", columns()), "dim")
