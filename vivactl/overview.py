"""The screen of `vivactl status`."""

from typing import Any

from vivactl.text import cell, columns, elapsed, fit, say, table, when

ROWS = 10  # in each section, so that it stays one screen


def print_status(status: dict[str, Any]) -> None:
    daemon, counts = status["daemon"], status["counts"]
    paused = " (paused)" if daemon["paused"] else ""
    work = f"{counts['running']} running, {counts['queued']} queued{paused}"
    say(fit(f"Viva {daemon['version']}, up {elapsed(daemon['started_at'])}: {work}", columns()), "bold")
    if status["attention"]:
        say("\nNeeds you", "yellow")
        for notice in status["attention"][: ROWS // 2]:
            about = f"{notice['id']}  {cell(notice['title'])}" if notice["title"] else notice["id"]
            say(fit(f"  {about}", columns()))
            say(fit(f"    {cell(notice['text'])}", columns()))
            say(fit(f"    → {cell(notice['hint'])}", columns()), "dim")
        _rest(counts["attention"] - ROWS // 2, "report")
    running = [(run["id"], run["member"], elapsed(run["started_at"]), run["title"]) for run in status["running"]]
    _section("Running", running, counts["running"], "executions --status running")
    queued = [(each["task_id"], each["member"], each["title"], each["waiting"]) for each in status["queued"]]
    _section("Waiting", queued, counts["queued"], "queue list")
    upcoming = [(each["name"], when(each["next_at"]), each["rule"]) for each in status["upcoming"]]
    _section("Next", upcoming, counts["schedules"], "schedule list")
    recent = [(run["id"], run["member"], run["verdict"], run["title"]) for run in status["recent"]]
    _section("Finished last", recent, 0, "executions")
    if not any(status[part] for part in ("attention", "running", "queued", "upcoming", "recent")):
        say('\nNothing yet. Hand over a task: vivactl run "TEXT" --to MEMBER')


def _section(heading: str, rows: list[Any], total: int, listing: str) -> None:
    if rows:
        say(f"\n{heading}", "cyan")
        table(rows[:ROWS], indent=2)
        _rest(total - min(len(rows), ROWS), listing)


def _rest(count: int, listing: str) -> None:
    if count > 0:
        say(fit(f"  and {count} more: vivactl {listing}", columns()), "dim")
