"""The kinds of flag."""

from collections.abc import Iterator

from reference.comments import described, meanings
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
