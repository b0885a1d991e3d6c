"""Where a run stands, given the events in its stream so far. Everything kept here is bounded."""

import re
from collections import deque
from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import replace

from vivad.agents import events
from vivad.agents.catalog.failures import Failure
from vivad.agents.failures import UNKNOWN, meaning_of
from vivad.agents.meter import Meter
from vivad.agents.models import is_alias, is_substitute
from vivad.agents.outcome import Spend
from vivad.agents.refusals import Refusals
from vivad.agents.resets import reset_time
from vivad.agents.skills import loaded_by
from vivad.model.causes import FailureReason
from vivad.model.execution import SESSION_ID

LONGEST_ANSWER = 100_000
LONGEST_ERROR = 10_000
MOST_TRACKED = 200  # of skills, open calls and background tasks, each
MOST_UNFINISHED = 20  # answers in a row, with no tool call among them
LOGIN_TRIES = 2  # the second comes after the CLI's attempt to refresh its token
LONGEST_WAIT = 60  # seconds that a CLI may spend waiting out a rate limit, before Viva does the waiting instead

_COMPLAINT = re.compile(r"(?:\w*error|fatal|unknown|invalid)\b", re.IGNORECASE)


class Problem(Struct):
    reason: FailureReason
    message: str
    resets_at: float | None
    retries: int
    hopeless: bool
    meaning: Failure
    one_model: bool


class Progress:
    def __init__(self, model: str | None, earlier: Spend, read_only: bool, failures: Sequence[Failure]) -> None:
        self.models = [model] if model else []  # the one asked for, under each of its names
        self.failures = failures
        self.meter = Meter(earlier)
        self.session_id: str | None = None
        self.answer = ""  # said since the last tool call
        self.last_words = ""
        self.acted = False
        self.ended = False  # a result came, and nothing has begun since
        self.finished = False
        self.results = 0
        self.problem: Problem | None = None
        self.refusals = Refusals(read_only)
        self.substitute: str | None = None
        self.skills: list[str] = []
        self.printed: deque[str] = deque(maxlen=20)
        self.complaint: str | None = None  # the first printed line that sounds like a cause; usage help may follow it
        self._calls: dict[str, tuple[str, list[str]]] = {}
        self._background: set[str] = set()
        self._commands: set[str] = set()
        self._unfinished = 0
        self._logged: deque[events.TurnLogged] = deque(maxlen=MOST_TRACKED)

    @property
    def circling(self) -> bool:
        return self._unfinished >= MOST_UNFINISHED

    @property
    def only_commands_left(self) -> bool:
        """It has answered well, and waits for nothing but shell commands, such as a dev server."""
        answered = self.ended and self.answer.strip() and not self.problem
        return bool(answered and self._background and self._background <= self._commands)

    def take(self, event: events.AgentEvent, now: float) -> None:
        match event:
            case events.Said() | events.Called():
                self._act(event)
            case events.Returned():
                self._return(event)
            case events.Spent() | events.Billed():
                self.meter.take(event)
            case events.Began():
                self.ended = self.finished = False
            case events.Trouble():
                self._suffer(event, now)
            case events.Background():
                self._track(event)
            case events.Ended():
                self._end(event)
                self._heed_log(now)
            case _:
                self._note(event)

    def _note(self, event: events.AgentEvent) -> None:
        match event:
            case events.Session(id) if SESSION_ID.fullmatch(id):
                self.session_id = id
            case events.Denied(tool):
                self.refusals.deny(tool)
            case events.Unfinished():
                self._unfinished += 1
            case events.TurnLogged():
                self._logged.append(event)
            case events.Answering():
                self.problem = None
            case events.Swapped(model):
                self.substitute = model or "another model"
            case events.Resolved(model) if model and self.models and is_alias(self.models[0]):
                self.models[1:] = [model[:200]]
            case events.Served(models) if self.models and not any(map(self._was_asked_for, models)):
                self.substitute = models[0]
            case events.Printed(text) if not text.startswith("    at "):  # a stack frame says nothing of the cause
                self.printed.append(text[:LONGEST_ERROR])
                if not self.complaint and _COMPLAINT.match(text):
                    self.complaint = self.printed[-1]

    def _was_asked_for(self, served: str) -> bool:
        return not all(is_substitute(asked, served[:200]) for asked in self.models)

    def _act(self, event: events.Said | events.Called) -> None:
        self.acted, self.problem = True, None
        self.ended = self.finished = False
        if isinstance(event, events.Called):
            self.answer, self._unfinished = "", 0
            self._calls[event.id[:200]] = event.tool[:200], loaded_by(event)[:MOST_TRACKED]
            if len(self._calls) > MOST_TRACKED:
                del self._calls[next(iter(self._calls))]
        elif not event.aside:
            self._say(self.answer + event.text if event.piece else event.text)

    def _say(self, text: str) -> None:
        self.answer = text[:LONGEST_ANSWER]
        if self.answer.strip():
            self.last_words = self.answer

    def _return(self, event: events.Returned) -> None:
        tool, skills = self._calls.pop(event.id, ("a tool", []))
        if not event.failed:
            self.skills = list(dict.fromkeys(self.skills + skills))[:MOST_TRACKED]
        self.refusals.note(tool, event.text, event.failed)

    def _suffer(self, trouble: events.Trouble, now: float) -> None:
        before = self.problem
        if before and not trouble.message:
            return
        trouble = replace(trouble, message=trouble.message[:LONGEST_ERROR])
        if before and before.message == trouble.message:
            reason, meaning = before.reason, before.meaning
        else:
            meaning = UNKNOWN if trouble.reason else meaning_of(trouble, self.failures)
            reason = trouble.reason or meaning.reason
        resets_at = reset_time(trouble, now, meaning.utc_offset) if reason == "rate_limited" else None
        if trouble.wait and resets_at and resets_at <= now + LONGEST_WAIT:
            resets_at = None  # a CLI's own short back-off says nothing of the limit
        retries, one_model = int(trouble.retrying), meaning.scope == "model"
        if before and before.reason == reason:
            retries += before.retries
            one_model |= before.one_model
            if resets_at is None or (before.hopeless and not trouble.resets_at):
                resets_at = before.resets_at
        long_wait = resets_at is not None and resets_at > now + LONGEST_WAIT
        hopeless = long_wait or (reason == "auth_failed" and retries >= LOGIN_TRIES)
        self.problem = Problem(reason, trouble.message, resets_at, retries, hopeless, meaning, one_model)
        if trouble.retrying:
            self.ended = self.finished = False

    def _track(self, event: events.Background) -> None:
        kept = set() if event.complete else self._background - set(event.ended)
        self._background = kept | {task[:200] for task in event.started[: MOST_TRACKED - len(kept)]}
        self._commands = (self._commands | {task[:200] for task in event.commands}) & self._background
        self.finished = self.finished and not self._background

    def _end(self, event: events.Ended) -> None:
        if event.answer is not None:
            self._say(event.answer)
        if event.ok:
            self.problem = None
        self.ended = True
        self.results += 1
        self._unfinished = 0
        self.finished = not (event.more or self._background)

    def _heed_log(self, now: float) -> None:
        """Subagents end before the agent, in sessions of their own. A review of its memory may follow, in the same."""
        sessions = [each.session for each in self._logged]
        if sessions and not self.problem:
            own = self.session_id if self.session_id in sessions else sessions[-1]  # Compressing it renames a session.
            if cause := next(each.cut_off for each in self._logged if each.session == own):
                self._suffer(events.Trouble(cause, reason="agent_error"), now)
        self._logged.clear()
