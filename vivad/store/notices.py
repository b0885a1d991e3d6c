"""What needs the owner."""

from collections.abc import Callable, Sequence

from vivad.model.execution import Dispatch, Execution
from vivad.model.notice import NextStep, Notice, NoticeKind
from vivad.model.record import stamp
from vivad.model.redaction import redact
from vivad.model.work import Task
from vivad.protocol.events import NoticeCleared, NoticePosted
from vivad.store.journal import Journal
from vivad.store.transactions import Transactions

# Held tasks and plain failures come last, so that many of them cannot bury a question or a hold.
MOST_URGENT = "1 ORDER BY kind = 'failure', kind = 'held', at DESC LIMIT ?"


class Notices:
    """Its changes belong in a transaction."""

    def __init__(self, store: Transactions, journal: Journal, secrets: Sequence[str]) -> None:
        self._store, self._journal, self._secrets = store, journal, secrets
        self.on_post: list[Callable[[Notice], None]] = []

    def post(
        self,
        subject: str,
        kind: NoticeKind,
        text: str,
        action: NextStep,
        about: Execution | Dispatch | Task | None = None,
    ) -> None:
        """Tell the owner, in place of any earlier notice on the same subject."""
        notice = Notice(
            id=subject,
            kind=kind,
            text=self._kept(text),
            action=action,
            task_id=about.id if isinstance(about, Task) else about.task_id if about else None,
            member_id=getattr(about, "member_id", None),
            at=stamp(),
        )
        self._store[Notice].delete(subject)
        self._store[Notice].insert(notice)
        self._journal.append(NoticePosted(id=subject, kind=kind, text=notice.text), about)
        for listener in self.on_post:
            listener(notice)

    def reword(self, subject: str, text: str) -> None:
        """If it still stands, and without telling anybody again."""
        if (notice := self._store[Notice].find_id(subject)) and notice.text != self._kept(text):
            self._store[Notice].update(notice, text=self._kept(text))

    def _kept(self, text: str) -> str:
        return redact(text, self._secrets)[:1000]

    def clear(self, subject: str) -> None:
        self.clear_where("id = ?", subject)

    def clear_where(self, clause: str, *parameters: object) -> list[str]:
        rows = self._store.execute(f"DELETE FROM notices WHERE {clause} RETURNING id", *parameters)
        cleared = [id for (id,) in rows.fetchall()]
        if cleared:
            self._journal.append(NoticeCleared(ids=cleared[:100], count=len(cleared)))
        return cleared

    def first(self, limit: int) -> list[Notice]:
        return self._store[Notice].where(MOST_URGENT, limit)
