"""Compare the variants of a task, and choose one."""

import typer

from vivactl.derive import prints
from vivactl.text import say, table
from vivad.model.moments import format_duration
from vivad.model.wording import dollars
from vivad.protocol.worktree import COMPARE, PICK, VariantView

app = typer.Typer()


@prints(COMPARE, app)
def _print(variants: list[VariantView]) -> None:
    rows = (
        (
            f"{each.variant or '-'}{' (picked)' if each.picked else ''}",
            each.verdict,
            {True: "passed", False: "failed", None: None}[each.check_passed],
            each.files_changed,
            each.files_changed and f"+{each.insertions} -{each.deletions}",
            format_duration(round(each.seconds)),
            dollars(each.cost_usd),
            each.summary,
        )
        for each in variants
    )
    table(rows, ("variant", "status", "check", "files", "lines", "took", "cost", "summary"))
    task = variants[0].task_id
    say(f"Read one: vivactl diff {task} --variant NAME. Choose it: vivactl variants pick {task} NAME", "dim")


prints(PICK, app)(lambda worktree: say(f"Picked {worktree.variant}, on the branch {worktree.branch}."))
