"""One attempt at setup and the checks on a trial merge, in a clean checkout."""

from typing import ClassVar

from msgspec import Struct

from vivad.model.check import Conclusion
from vivad.model.options import RunOptions
from vivad.model.record import Record


class TrialTerms(Struct, frozen=True, omit_defaults=True):
    """What is run, and with which access."""

    setup: str | None
    checks: list[str]
    access: RunOptions
    payloads: list[str] = []  # the files of triggers' requests that its checks read


class Trial(Record, kw_only=True):
    table: ClassVar[str] = "trials"
    letter: ClassVar[str] = "i"

    repository: str
    key: str  # the same for the same tree and terms
    commit: str
    terms: TrialTerms
    passed: str | None  # names the values of its variables
    caches: str | None  # a worktree's own, where setup needs secrets to fill them
    tasks: list[str]
    started_at: str
    result: Conclusion | None = None
    command: str | None = None  # the last that ran
    exit_code: int | None = None
    output_path: str | None = None
    output_tail: str | None = None
