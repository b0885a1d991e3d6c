"""The worktrees of tasks: see them, and clear them away."""

import typer
from humanize import naturalsize

from vivactl.derive import prints
from vivactl.scope import none_of
from vivactl.text import say, table
from vivad.protocol.worktree import ADOPT, CLEAN, LIST, Cleaned, CleanedUp, Folder, ListedWorktree

app = typer.Typer()


def _name(worktree: ListedWorktree | Cleaned) -> str:
    return " ".join(filter(None, (worktree.task_id, worktree.variant)))


@prints(LIST, app)
def _print_list(worktrees: list[ListedWorktree]) -> None:
    rows = (
        (w.id, _name(w), w.task_status, w.state, w.id and naturalsize(w.size_bytes), w.base_ref or w.branch, w.title)
        for w in worktrees
    )
    table(rows, ("id", "task", "status", "state", "size", "base", "title"), "" if worktrees else none_of("worktrees"))
    for each in worktrees:
        if each.problem:
            say(f"{_name(each)}: {each.problem}", "yellow")


@prints(ADOPT, app)
def _print_adoption(adopted: Folder) -> None:
    say(f"Task {adopted.task_id} has adopted {adopted.path}.")
    say(f"Hand it over: vivactl dispatch --task {adopted.task_id} --to MEMBER --prompt TEXT", "dim")


@prints(CLEAN, app)
def _print_cleaning(result: CleanedUp) -> None:
    removed, kept, freed = (
        ("Would remove", "Would keep", "Would free") if result.dry_run else ("Removed", "Kept", "Freed")
    )
    for each in result.removed:
        way_back = f"; to get it back: git branch NAME {each.recovery}" if each.recovery else ""
        say(f"{removed} {_name(each)}: {each.reason}{way_back}", "green")
    for each in result.kept:
        say(f"{kept} {_name(each)}: {each.reason}")
    say(f"{freed} {naturalsize(result.freed_bytes)}." if result.removed or result.kept else "No worktrees.")
