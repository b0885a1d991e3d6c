"""Any agent that speaks the Agent Client Protocol, as Viva's client in vivad/agents/acp logs it."""

import re
from collections.abc import Iterator

from vivad.agents import events
from vivad.agents.loose import Loose
from vivad.agents.outcome import Spend, tokens
from vivad.model.language import english

AUTH_REQUIRED = -32000
_ROUTINE = re.compile(r"[\d :,.TZ-]{19,30}\[(DEBUG|INFO|WARNING)\] ")
# Hermes answers `end_turn` also at its iteration limit, with a summary that reads like any other.
_TURN_ENDED = re.compile(r"agent\.\w+: Turn ended.{0,80}? reason=(.{1,200}?) model=.* session=(\S+)")
_OF_ITS_OWN_ACCORD = re.compile(r"text_response\((?!finish_reason=(length|content_filter))|fallback_prior_turn_content")


def event(line: Loose) -> Iterator[events.AgentEvent]:
    match line["type"].text:
        case "acp.session":
            yield events.Session(line["id"].text)
        case "acp.message":
            yield events.Said(line["text"].text)
        case "acp.call":
            yield events.Called(line["id"].text, line["tool"].text, line["arguments"].fields)
        case "acp.result":
            yield events.Returned(line["id"].text, line["text"].text, bool(line["failed"]))
        case "acp.denied":
            yield events.Denied(line["tool"].text)
        case "acp.error":
            yield from _billed(line["usage"])
            status = int(line["code"].number)  # some agents pass the service's on
            code = "authentication_failed" if line["code"].value == AUTH_REQUIRED else ""
            yield events.Trouble(line["message"].text, status if 400 <= status < 600 else 0, code=code)
            yield events.Ended()
        case "acp.end":
            yield from _billed(line["usage"])
            yield from _end(line["reason"].text)


def complaint(text: str) -> list[events.AgentEvent]:
    if not (routine := _ROUTINE.match(text)):
        return []
    if ended := _TURN_ENDED.match(text, routine.end()):
        return [events.TurnLogged(ended[2], None if _OF_ITS_OWN_ACCORD.match(ended[1]) else _cut_off(ended[1]))]
    return [events.Logged()]


def _cut_off(reason: str) -> str:
    return english(f"The turn was cut off ({reason})")


def _billed(usage: Loose) -> Iterator[events.AgentEvent]:
    if usage:
        read, written = usage["cachedReadTokens"].number, usage["cachedWriteTokens"].number
        fresh = usage["inputTokens"].number - read - written
        yield events.Billed(Spend(tokens(fresh, usage["outputTokens"].number, read, written)))


def _end(reason: str) -> Iterator[events.AgentEvent]:
    if reason != "end_turn":
        yield events.Trouble(_cut_off(reason), reason="agent_error")
    yield events.Ended()
