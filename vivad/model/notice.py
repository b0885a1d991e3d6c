"""What needs the owner, and what the owner can do about it."""

import shlex
from typing import ClassVar, Literal

from msgspec import Struct

from vivad.model.language import english
from vivad.model.record import Record

NoticeKind = Literal[
    "failure", "question", "bell", "hold", "proposal", "schedule_paused", "schedule_held", "schedule_failed",
    "disk", "database", "import", "upgrade", "notification", "catalog", "delivery", "held",
]  # fmt: skip
Verb = Literal[
    "answer", "continue", "why", "show", "review_knowledge", "resume_account", "resume_schedule", "resume_queue",
    "raise_daily_limit", "free_disk", "take_backup", "restart_daemon", "test_target", "follow",
]  # fmt: skip
_HINTS: dict[Verb, str] = {
    "answer": english('vivactl continue {id} "ANSWER"'),
    "continue": "vivactl continue {id}",
    "why": "vivactl why {id}",
    "show": "vivactl show {id}",
    "review_knowledge": "vivactl knowledge show {id}",
    "resume_account": "vivactl account resume {id}",
    "resume_schedule": english("See `vivactl why {id}`, then `vivactl schedule resume {id}`."),
    "resume_queue": english("Check `vivactl queue list`, then `vivactl queue resume`."),
    "raise_daily_limit": "vivactl config set daily_max_cost USD",
    "free_disk": english("Free some: `vivactl worktree clean --artifacts`. The limit is the setting min_free_mb."),
    "take_backup": "vivactl backup take",
    "restart_daemon": "vivactl daemon restart",
    "follow": "vivactl deliver {id} --follow",
    "test_target": "vivactl notify test {id}",
}


def held_subject(task_id: str) -> str:
    return f"held-{task_id}"


class NextStep(Struct, frozen=True):
    """What a client can offer to `do`, and to which `id`. Without that, there is only the advice."""

    do: Verb | None = None  #: What the owner can do. Null where there is only advice.
    id: str | None = None  #: What to do it to.
    advice: str = ""  #: A sentence for the owner.

    @property
    def hint(self) -> str:
        command = _HINTS[self.do].format(id=shlex.quote(self.id or "")) if self.do else ""
        return english(f"{self.advice} `{command}`.") if self.advice and command else self.advice or command


class Notice(Record, kw_only=True):
    """Something that needs the owner, until it is dealt with. Its id is that of its subject."""

    table: ClassVar[str] = "notices"

    kind: NoticeKind
    text: str
    action: NextStep | None = None  # None in those of release 0.1.0
    hint: str = ""
    task_id: str | None = None
    member_id: str | None = None
    at: str

    def __post_init__(self) -> None:
        if self.action:
            self.hint = self.action.hint
