"""Which tasks the owner is shown, what can be done with each, and what that does."""

from typing import Literal

from msgspec import Struct

from vivactl.client import Refusal, ask
from vivad.model.language import marked, retold, tr
from vivad.model.report import Entry
from vivad.protocol.approve import APPROVE, Approval
from vivad.protocol.command import SomeTasks
from vivad.protocol.land import Landing
from vivad.protocol.report import REPORT, Period
from vivad.protocol.run import CONTINUE, Continuation
from vivad.protocol.task import CLOSE
from vivad.protocol.worktree import PICK, Pick

Choice = Literal["approve", "send back", "answer", "skip", "drop"]
KEYS: dict[Choice, str] = {"approve": "a", "send back": "b", "answer": "r", "skip": "s", "drop": "d"}
NOTES: dict[Choice, str] = {"send back": marked("Note"), "answer": marked("Answer")}  # the choices that take a text
WAYS = {"l": marked("land"), "p": marked("land and push"), "o": marked("open pull requests")}
_LABELS = marked("approve"), marked("send back"), marked("answer"), marked("skip"), marked("drop")


class Item(Struct):
    entry: Entry
    choices: list[Choice]

    @property
    def keys(self) -> dict[str, Choice]:
        return {KEYS[choice]: choice for choice in self.choices}

    @property
    def labels(self) -> dict[str, str]:
        return {key: tr(choice) for key, choice in self.keys.items()}


def ways() -> dict[str, str]:
    return {key: tr(way) for key, way in WAYS.items()}


def items(since: str | None) -> list[Item]:
    """Questions first, so that their runs go on meanwhile."""
    report = ask(REPORT, Period(since=since))
    answered = [entry for entry in report.done if entry.state == "nothing" and not entry.schedule and not entry.variant]
    entries = [*report.questions, *report.held, *report.failed, *report.ready, *answered]
    return [Item(entry, choices_for(entry)) for entry in entries if not entry.closed]


def choices_for(entry: Entry) -> list[Choice]:
    offered: dict[Choice, object] = {
        "approve": entry.state in ("ready", "held") and set(entry.held_by) <= {"flag", "review"},
        "send back": entry.execution_id and entry.state != "needs_you",
        "answer": entry.execution_id and entry.state == "needs_you",
        "skip": True,
        "drop": not entry.variant,  # which would close the other variants too
    }
    return [choice for choice, applies in offered.items() if applies]


class Morning:
    """Each decision takes effect at once, so leaving half-way loses nothing."""

    def __init__(self, since: str | None = None) -> None:
        self._since = since
        self.left = items(since)
        self.total = len(self.left)
        self.approved: list[Entry] = []

    @property
    def place(self) -> str:
        return tr("{n} of {total}", n=self.total - len(self.left) + 1, total=self.total)

    def decide(self, choice: Choice, note: str | None = None) -> str:
        """About the first task that is left. After a refusal it stays there, as it now stands."""
        entry = self.left[0].entry
        try:
            said = self._carry_out(entry, choice, note)
        except Refusal:
            self.left[:1] = [each for each in items(self._since) if each.entry.id == entry.id] or self.left[:1]
            raise
        settled = entry.task_id if choice == "approve" else None
        self.left = [each for each in self.left[1:] if each.entry.task_id != settled]
        return said

    def landing(self, way: str) -> Landing:
        """Only the commits that were approved: a task that was skipped or has changed since stays, though ready."""
        return Landing(push=way == "p", pr=way == "o", among=[each.task_id for each in self.approved], approved=True)

    def _carry_out(self, entry: Entry, choice: Choice, note: str | None) -> str:
        if choice == "approve":
            shown = [change.commit for change in entry.changes if change.commit and change.files_changed]
            ask(APPROVE, Approval([entry.task_id], entry.variant, shown=shown))
            if entry.variant:
                ask(PICK, Pick(entry.task_id, entry.variant))
            self.approved.append(entry)
            return tr("Picked and approved {id}.", id=entry.id) if entry.variant else tr("Approved {id}.", id=entry.id)
        if choice in NOTES:
            started = ask(CONTINUE, Continuation(entry.execution_id or entry.task_id, note))
            if started.execution_id:
                return tr("{id} is running again.", id=entry.id)
            return tr("{id} is queued: {why}.", id=entry.id, why=retold(started.waiting))
        if choice == "drop":
            ask(CLOSE, SomeTasks(entry.task_id))
            return tr(
                "Closed {id}. Its work is kept; to undo: vivactl task reopen {task}", id=entry.id, task=entry.task_id
            )
        return tr("Skipped {id}.", id=entry.id)
