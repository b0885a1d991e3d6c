"""Codex: `exec --json`."""

from collections.abc import Iterator

from vivad.agents import events
from vivad.agents.loose import Loose
from vivad.agents.outcome import Spend, tokens


def event(line: Loose) -> Iterator[events.AgentEvent]:
    match line["type"].text:
        case "thread.started":
            yield events.Session(line["thread_id"].text)
        case "turn.started":
            yield events.Began()
        case "item.started":
            yield from _started(line["item"])
        case "item.completed":
            yield from _completed(line["item"])
        case "error":  # harmless if the turn completes after all
            message = line["message"].text
            yield events.Trouble(message, retrying=message.startswith("Reconnecting"))
        case "turn.failed":
            yield events.Trouble(line["error"]["message"].text)
            yield events.Ended()
        case "turn.completed":
            yield events.Billed(_spend(line["usage"]), whole_session=True)
            yield events.Ended(ok=True)


def complaint(text: str) -> list[events.AgentEvent]:
    """A patch or command that Codex's own policy rejects makes no event."""
    rejected = "codex_core::tools::router" in text and ("rejected" in text or "approval" in text)
    return [events.Denied("a patch or command")] if rejected else []


def _started(item: Loose) -> Iterator[events.AgentEvent]:
    match item["type"].text:
        case "command_execution":
            yield events.Called(item["id"].text, "shell", {"command": item["command"].text})
        case "mcp_tool_call":
            yield events.Called(item["id"].text, f"{item['server'].text}.{item['tool'].text}", item["arguments"].fields)


def _completed(item: Loose) -> Iterator[events.AgentEvent]:
    call, status = item["id"].text, item["status"].text
    failed = status in ("failed", "declined")
    match item["type"].text:
        case "agent_message":
            yield events.Said(item["text"].text)
        case "reasoning":
            yield events.Answering()
        case "command_execution":
            yield events.Returned(call, item["aggregated_output"].text, failed)
            if status == "declined":
                yield events.Denied("shell")
        case "file_change":
            paths = " ".join(change["path"].text for change in item["changes"].items)
            yield events.Called(call, "apply_patch", {"path": paths})
            yield events.Returned(call, status, failed)
            if failed:  # it could not be written, since a patch that does not fit never becomes an item
                yield events.Denied("apply_patch")
        case "mcp_tool_call":
            yield events.Returned(call, item["error"]["message"].text or item["result"]["content"].prose, failed)
        case "web_search":
            yield events.Called(call, "web_search", {"query": item["query"].text})
        case "error" if item["message"].text.startswith("model rerouted: "):
            yield events.Swapped(item["message"].text.rpartition("-> ")[2].partition(" ")[0])
        case "error":
            yield events.Remark(item["message"].text)


def _spend(usage: Loose) -> Spend:
    read, written = usage["cached_input_tokens"].number, usage["cache_write_input_tokens"].number
    fresh = usage["input_tokens"].number - read - written
    return Spend(tokens(fresh, usage["output_tokens"].number, read, written) if usage.fields else None)
