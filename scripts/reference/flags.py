"""The kinds of flag."""

import ast
from collections.abc import Iterator

from reference.comments import ROOT, described, meanings
from vivad.model import candidate


def page() -> Iterator[str]:
    yield "# Flags"
    yield (
        "Viva looks through all that a merge of a task would bring: every commit, and the uncommitted files. A flag "
        "names its file and commit. These hold the task back until you `approve` it, and have a `!` in `task show`. "
        "Their figures are among the [limits](limits.md)."
    )
    yield meanings("`kind`", described(candidate, "HoldingKind"))
    yield "These are only shown."
    yield meanings("`kind`", described(candidate, "ShownKind"))
    yield "## How much honest work is held"
    _, command, figures = ast.get_docstring(ast.parse((ROOT / "benchmarks/flags.py").read_text())).split("\n\n")
    yield from (f"`{command}` replays each commit of real repositories as a task.", figures)
