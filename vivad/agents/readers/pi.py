"""pi: `-p --mode json`. It exits with 0 after an error."""

from collections.abc import Iterator

from vivad.agents import signs
from vivad.agents.loose import Loose
from vivad.agents.models import is_substitute
from vivad.agents.outcome import Spend, tokens

WRITING_TOOLS = ("write", "edit", "bash")


def event(line: Loose) -> Iterator[signs.Sign]:
    match line["type"].text:
        case "session":
            yield signs.Session(line["id"].text)
        case "agent_start" | "turn_start" | "compaction_start":
            yield signs.Began()
        case "message_update":
            yield signs.Draft(line["assistantMessageEvent"]["delta"].text)
        case "message_end" if line["message"]["role"].text == "assistant":
            yield from _assistant(line["message"])
        case "tool_execution_end":
            tool, text = line["toolName"].text, line["result"]["content"].prose
            yield signs.Returned(line["toolCallId"].text, text, bool(line["isError"]))
            if tool in WRITING_TOOLS and text == f"Tool {tool} not found":  # left out of `--tools`
                yield signs.Denied(tool)
        case "auto_retry_start":
            yield signs.Trouble(line["errorMessage"].text, retrying=True, wait=line["delayMs"].number / 1000)
        case "agent_end" | "agent_settled" if not line["willRetry"]:
            yield signs.Ended()


def _assistant(message: Loose) -> Iterator[signs.Sign]:
    used, stop = message["usage"], message["stopReason"].text
    if used.fields:
        usage = tokens(*(used[name].number for name in ("input", "output", "cacheRead", "cacheWrite")))
        yield signs.Spent(Spend(usage, used["cost"]["total"].amount or None))  # a model without prices costs 0
    if (served := message["responseModel"].text[:200]) and is_substitute(message["model"].text[:200], served):
        yield signs.Swapped(served)
    if text := message["content"].prose:
        yield signs.Said(text)
    for block in message["content"].items:
        if block["type"].text == "toolCall":
            yield signs.Called(block["id"].text, block["name"].text, block["arguments"].fields)
    if stop in ("error", "aborted", "length"):
        yield signs.Trouble(message["errorMessage"].text or f"The answer was cut off ({stop})")
