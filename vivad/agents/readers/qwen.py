"""Qwen Code: `-o stream-json`. Its messages have Claude Code's shape, but count cached tokens as input."""

from collections.abc import Iterator

from vivad.agents import events
from vivad.agents.loose import Loose
from vivad.agents.outcome import Spend, tokens
from vivad.agents.readers import claude

API_ERROR = "[API Error: "  # the CLI's own words, dressed as the model's


def event(line: Loose) -> Iterator[events.AgentEvent]:
    message = line["message"]
    match line["type"].text:
        case "system" if line["subtype"].text == "init":
            yield events.Began()
            yield events.Session(line["session_id"].text)
        case "system" if line["subtype"].text == "model_fallback":
            yield events.Swapped(line["data"]["toModel"].text)
        case "assistant" if message["content"].prose.startswith(API_ERROR):
            yield events.Trouble(message["content"].prose)
        case "assistant":
            yield events.Spent(_spend(message["usage"]), message["id"].text)
            yield from claude.blocks(line)
        case "user":
            yield from claude.blocks(line)
        case "result" if not line["parent_tool_use_id"]:
            yield events.Billed(_spend(line["usage"]), whole_session=True)
            if line["result"].text.startswith(API_ERROR):
                yield events.Trouble(line["result"].text)
                yield events.Ended()
            else:
                yield from claude.result(line)


def complaint(text: str) -> list[events.AgentEvent]:
    """Printed every 30 seconds of a wait, but only with QWEN_CODE_UNATTENDED_RETRY set."""
    waiting = text.startswith("[qwen-code] Waiting for API capacity")
    return [events.Trouble(text, 429, retrying=True)] if waiting else []


def _spend(usage: Loose) -> Spend:
    cached = usage["cache_read_input_tokens"].number
    fresh = usage["input_tokens"].number - cached
    return Spend(tokens(fresh, usage["output_tokens"].number, cached) if usage.fields else None)
