"""One reader for each agent CLI: a function from an event of its stream to what that event means.

Outcome and transcript are both made from those meanings. The tests replay streams that tests/agents/record.py records.
"""

import json
from collections.abc import Callable, Iterator

from msgspec import Struct

from vivad.agents.events import AgentEvent, Printed
from vivad.agents.loose import Loose
from vivad.agents.readers import acp, claude, codex, gemini, opencode, pi, qwen


class Reader(Struct, frozen=True):
    event: Callable[[Loose], Iterator[AgentEvent]]
    reports_cost: bool = False
    live_usage: bool = False  # tokens are reported call by call
    live_cost: bool = False  # and so are dollars
    in_pieces: bool = False  # a message comes over several lines
    waits_silently: bool = False  # it tells of a rate limit once, however long the service then has it wait
    takes_turn_back: bool = False  # from its session, if the model never answered or the CLI was asked to stop
    complaint: Callable[[str], list[AgentEvent]] = lambda _: []  # for what a CLI tells only on stderr

    def read(self, line: bytes) -> list[AgentEvent]:
        text = line.decode("utf-8-sig", "replace").rstrip()
        # Both outputs go to one file, so words on stderr that lack a line end come just before an event.
        before, brace, rest = text.partition("{")
        if not (brace and rest.endswith("}")):
            return self._printed(text)
        try:
            # msgspec would refuse the half surrogate pairs that JavaScript leaves where it cuts a string.
            event = Loose(json.loads(brace + rest))
        except (ValueError, RecursionError):
            return self._printed(text)
        if before.strip() and event["type"].text in ("", "error"):  # a service's answer, quoted in a message
            return self._printed(text)
        return [*self._printed(before.strip()), *self.event(event)]

    def _printed(self, text: str) -> list[AgentEvent]:
        return (self.complaint(text) or [Printed(text)]) if text else []


READERS = {
    #: Tokens come only if the agent tells them. A limit has a reset time only if its message names one.
    "acp": Reader(acp.event, complaint=acp.complaint),
    #: Most output tokens come only at the end. Its own `--max-budget-usd` enforces a limit live. A resumed session
    #: reports totals.
    "claude": Reader(claude.event, reports_cost=True, live_usage=True),
    #: It does not tell which model answered, gives reset times to the minute, and waits out a limit in silence. A
    #: resumed session reports totals.
    "codex": Reader(codex.event, waits_silently=True, complaint=codex.complaint),
    #: It reports an answer that the service cut short or filtered as whole, so give it a `--check`.
    "gemini": Reader(gemini.event, in_pieces=True, takes_turn_back=True, complaint=gemini.complaint),
    #: It does not tell which model answered, and waits out a limit in silence. A limit has a reset time only if its
    #: message names one. Under a cost limit it is stopped after its first call if nobody can price the model.
    "opencode": Reader(
        opencode.event,
        reports_cost=True,
        live_usage=True,
        live_cost=True,
        waits_silently=True,
        complaint=opencode.complaint,
    ),
    #: Reset times and unpriced models are as with opencode.
    "pi": Reader(pi.event, reports_cost=True, live_usage=True, live_cost=True, in_pieces=True),
    #: It does not tell which model answered, and reports a cut or filtered answer as whole, so give it a `--check`. It
    #: tells only of waits of over 30 seconds, so a limit with no reset time ends its run after about three minutes. A
    #: resumed session reports totals.
    "qwen": Reader(qwen.event, live_usage=True, complaint=qwen.complaint),
}
