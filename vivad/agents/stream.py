"""A run's log, followed as it grows, and the verdict on it."""

import math
import os
from collections.abc import Collection, Sequence
from pathlib import Path

from vivad.agents.catalog.failures import Failure
from vivad.agents.diagnostics import without_notices
from vivad.agents.display import CONTEXT, excerpt, plain
from vivad.agents.events import Trouble
from vivad.agents.failures import UNKNOWN, meaning_of
from vivad.agents.lines import lines
from vivad.agents.outcome import Outcome, Spend
from vivad.agents.progress import Progress
from vivad.agents.readers import READERS
from vivad.model.causes import Attention
from vivad.model.language import english
from vivad.model.redaction import redact

LONGEST_SUMMARY = 16_000
LONGEST_DETAIL = 400
TAIL_LINES = 10
TAIL_LENGTH = 2000


class Stream:
    """One thread at a time may use it. `earlier` is the sum of the earlier runs of a session that this one resumes."""

    def __init__(
        self,
        reader: str | None,
        path: Path,
        model: str | None,
        secrets: Collection[str] = (),
        earlier: Spend | None = None,
        read_only: bool = False,
        failures: Sequence[Failure] = (),
    ) -> None:
        self.path = path
        self.offset = 0  # how much has been read
        self._reader = READERS[reader] if reader else None
        self._secrets = secrets  # not a copy: a login may be refreshed during the run
        self._progress = Progress(model, earlier or Spend(), read_only, failures)

    def advance(self, final: bool = False, most: float = math.inf) -> bool:
        """Read what is new, blocking. True if it stopped after about `most` bytes, and there may be more."""
        if not self._reader or not self.path.exists():
            return False
        enough = self.offset + most
        with self.path.open("rb") as log:
            written = os.fstat(log.fileno()).st_mtime  # "again in 2 hours" counts from then, however late it is read
            for line in lines(log, self.offset, final):
                self.offset = line.end
                if line.whole:
                    for event in self._reader.read(line.data):
                        self._progress.take(event, written)
                if self.offset >= enough:
                    return True
        return False

    @property
    def live(self) -> Outcome:
        """The outcome so far."""
        return self._outcome(over=self._progress.finished)

    def conclude(self, exit_code: int | None) -> Outcome:
        """The outcome of a run that is over. `exit_code` is None if it is unknown, or if Viva ended the run."""
        if not self._reader:
            return Outcome(summary=self._tail())
        self.advance(final=True)
        run = self._progress
        if exit_code is not None and not (run.problem or run.acted or run.ended):
            self._blame_printed()
        outcome = self._outcome(over=exit_code is not None or run.finished)
        if exit_code is not None and not outcome.failure_reason and (exit_code or not run.ended):
            told = run.printed and exit_code and not run.acted
            last = self._sentence(run.complaint or run.printed[-1]) if told else ""
            outcome.detail = english(
                f"The CLI exited with {exit_code} {'after its' if run.ended else 'without a'} final result"
                f"{': ' if told else '.'}{last}"
            )
            outcome.failure_reason = "agent_error"
        if exit_code == 0 and outcome.failure_reason:
            outcome.attention.insert(0, "agent_error")  # its status, `completed`, would mislead
        outcome.retrying = None
        return outcome

    def _outcome(self, over: bool) -> Outcome:
        run, spend = self._progress, self._progress.meter.spend
        concerns: dict[Attention, str] = {}
        if run.refusals.tool:
            concerns["permission_denied"] = english(
                f"The agent was denied the use of {self._sentence(run.refusals.tool)[:-1]}."
            )
        if run.substitute:
            concerns["model_substituted"] = english(f"Another model answered: {self._sentence(run.substitute)[:-1]}.")
        outcome = Outcome(
            summary=excerpt(run.last_words, LONGEST_SUMMARY, self._secrets) or None,
            session_id=run.session_id,
            usage=spend.usage,
            cost_usd=None if spend.cost_usd is None else round(spend.cost_usd, 8),
            attention=list(concerns),
            detail=next(iter(concerns.values()), None),
            finished=run.finished,
            results=run.results,
            only_commands_left=run.only_commands_left,
            pending=run.ended and not run.finished,
            skills=[excerpt(skill, LONGEST_DETAIL, self._secrets) for skill in run.skills],
            acted=run.acted,
        )
        if run.problem and (over or run.problem.hopeless):
            outcome.failure_reason, outcome.resets_at = run.problem.reason, run.problem.resets_at
            outcome.one_model = run.problem.one_model
            cause = f"{self._sentence(run.problem.meaning.cause)} " if run.problem.meaning.cause else ""
            outcome.detail = english(f"{cause}The CLI reported: {self._sentence(run.problem.message or 'an error')}")
        elif run.circling:
            outcome.failure_reason = "agent_error"
            outcome.detail = english("The service kept breaking off its answers.")
        elif run.problem:
            outcome.retrying, outcome.retries = run.problem.reason, run.problem.retries
        elif over and run.ended and not run.answer.strip():
            outcome.failure_reason, outcome.detail = "agent_error", english("The agent's final answer was empty.")
        return outcome

    def _blame_printed(self) -> None:
        """A CLI that cannot start, as without a login, says why on stderr alone."""
        for text in reversed(self._progress.printed):
            if meaning_of(Trouble(text), self._progress.failures).reason != UNKNOWN.reason:
                self._progress.take(Trouble(text), self.path.stat().st_mtime)
                return

    def _sentence(self, text: str) -> str:
        return " ".join(excerpt(text, LONGEST_DETAIL, self._secrets).split()).rstrip(".:") + "."

    def _tail(self) -> str | None:
        if not self.path.exists():
            return None
        with self.path.open("rb") as log:
            log.seek(max(log.seek(0, os.SEEK_END) - 2 * CONTEXT, 0))
            text = plain(redact(log.read(2 * CONTEXT).decode(errors="replace"), self._secrets), self._secrets)
        return "\n".join(without_notices(text)[-TAIL_LENGTH:].split("\n")[-TAIL_LINES:]).strip() or None
