"""pi: `-p --mode json`. It exits with 0 after an error."""

from collections.abc import Iterator

from vivad.agents import events
from vivad.agents.loose import Loose
from vivad.agents.models import is_substitute
from vivad.agents.outcome import Spend, tokens
from vivad.model.language import english

WRITING_TOOLS = ("write", "edit", "bash")


def event(line: Loose) -> Iterator[events.AgentEvent]:
    match line["type"].text:
        case "session":
            yield events.Session(line["id"].text)
        case "agent_start" | "turn_start" | "compaction_start":
            yield events.Began()
        case "message_update":
            yield events.Draft(line["assistantMessageEvent"]["delta"].text)
        case "message_end" if line["message"]["role"].text == "assistant":
            yield from _assistant(line["message"])
        case "tool_execution_end":
            tool, text = line["toolName"].text, line["result"]["content"].prose
            yield events.Returned(line["toolCallId"].text, text, bool(line["isError"]))
            if tool in WRITING_TOOLS and text == f"Tool {tool} not found":  # left out of `--tools`
                yield events.Denied(tool)
        case "auto_retry_start":
            yield events.Trouble(line["errorMessage"].text, retrying=True, wait=line["delayMs"].number / 1000)
        case "agent_end" | "agent_settled" if not line["willRetry"]:
            yield events.Ended()


def _assistant(message: Loose) -> Iterator[events.AgentEvent]:
    used, stop = message["usage"], message["stopReason"].text
    if used.fields:
        usage = tokens(*(used[name].number for name in ("input", "output", "cacheRead", "cacheWrite")))
        yield events.Spent(Spend(usage, used["cost"]["total"].amount or None))  # a model without prices costs 0
    if (served := message["responseModel"].text[:200]) and is_substitute(message["model"].text[:200], served):
        yield events.Swapped(served)
    if text := message["content"].prose:
        yield events.Said(text)
    for block in message["content"].items:
        if block["type"].text == "toolCall":
            yield events.Called(block["id"].text, block["name"].text, block["arguments"].fields)
    if stop in ("error", "aborted", "length"):
        yield events.Trouble(message["errorMessage"].text or english(f"The answer was cut off ({stop})"))
