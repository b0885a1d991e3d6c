"""The morning in a plain terminal. Pages follow one another, so all of it can be scrolled back to."""

import os
import readline  # noqa: F401  (gives `input` line editing that knows wide characters)
import shutil
import sys
import termios
import tty
from collections.abc import Mapping

from vivactl.client import Client, Refusal
from vivactl.landing import land_aloud
from vivactl.patches import show_paged
from vivactl.text import clean, fit, say, styled
from vivactl.triage import page
from vivactl.triage.morning import NOTES, Morning, ways
from vivad.model.language import retold, tr, trn
from vivad.model.report_words import Line

_FEWEST_DIFF_LINES = 4


def go_through(morning: Morning) -> int:
    if not morning.left:
        say(tr("Nothing waits for you."))
        return 0
    while morning.left and _decide(morning):
        print()
    if not morning.approved:
        say(tr("You approved nothing, so nothing is landed."))
        return 0
    say(trn("You approved {n:,} task.", "You approved {n:,} tasks.", len(morning.approved)), "bold")
    if (way := _key({**ways(), "q": tr("not now")})) == "q":
        say(tr("Later: vivactl land {ids}", ids=" ".join(each.task_id for each in morning.approved)))
        return 0
    with Client() as client:
        return int(bool(land_aloud(client, morning.landing(way)).failed))


def _decide(morning: Morning, problem: str = "") -> bool:
    """False if the owner has had enough."""
    item = morning.left[0]
    columns, height = shutil.get_terminal_size()
    account, diff = page.account(item.entry, columns), page.diff(item.entry)
    say(fit(f"── {morning.place}  {page.heading(item.entry)}", columns), "bold")
    for text, style in account:
        say(text, style)
    for text, style in _first_of(diff, max(height - len(account) - 5, _FEWEST_DIFF_LINES), columns):
        print(styled(clean(text), style))  # as it is, even where it reads like a command
    if problem:  # below the page, which would else push it out of sight
        say(problem, "red")
    while (key := _key({**item.labels, **({"v": tr("view the diff")} if diff else {}), "q": tr("finish")})) != "q":
        if key == "v":
            show_paged(diff)
            continue
        choice = item.keys[key]
        note = _note(tr(NOTES[choice])) if choice in NOTES else None
        if note != "":
            try:
                say(morning.decide(choice, note), "green")
            except Refusal as refusal:
                why, hint = retold(refusal.message), retold(refusal.hint)
                return _decide(morning, tr("Not done: {why}. {hint}", why=why, hint=hint))
            return True
    return False


def _first_of(diff: list[Line], room: int, columns: int) -> list[Line]:
    lines = [(fit(text.expandtabs(4), columns), style) for text, style in diff[:room]]
    rest = [(trn("… {n:,} more line", "… {n:,} more lines", len(diff) - room), "dim")] if len(diff) > room else []
    return [("", None), *lines, *rest] if diff else []


def _note(label: str) -> str:
    try:
        return input(tr("{label} (empty to go back): ", label=label)).strip()
    except EOFError:
        print()
        return ""


def _key(offered: Mapping[str, str]) -> str:
    """What was typed before the question, or pasted, decides nothing."""
    stdin = sys.stdin.fileno()
    settings = termios.tcgetattr(stdin)
    tty.setcbreak(stdin, termios.TCSAFLUSH)
    try:
        print("  ".join(f"{styled(key, 'cyan')} {what}" for key, what in offered.items()), flush=True)
        while (key := os.read(stdin, 4096).decode(errors="replace")) not in offered:
            if key in ("", "\x04"):
                return "q"
        return key
    finally:
        termios.tcsetattr(stdin, termios.TCSADRAIN, settings)
