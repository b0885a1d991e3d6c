"""Codex: `exec --json`."""

from collections.abc import Iterator

from vivad.agents import signs
from vivad.agents.loose import Loose
from vivad.agents.outcome import Spend, tokens


def event(line: Loose) -> Iterator[signs.Sign]:
    match line["type"].text:
        case "thread.started":
            yield signs.Session(line["thread_id"].text)
        case "turn.started":
            yield signs.Began()
        case "item.started":
            yield from _started(line["item"])
        case "item.completed":
            yield from _completed(line["item"])
        case "error":  # harmless if the turn completes after all
            message = line["message"].text
            yield signs.Trouble(message, retrying=message.startswith("Reconnecting"))
        case "turn.failed":
            yield signs.Trouble(line["error"]["message"].text)
            yield signs.Ended()
        case "turn.completed":
            yield signs.Billed(_spend(line["usage"]), whole_session=True)
            yield signs.Ended(ok=True)


def complaint(text: str) -> list[signs.Sign]:
    """A patch or command that Codex's own policy rejects makes no event."""
    rejected = "codex_core::tools::router" in text and ("rejected" in text or "approval" in text)
    return [signs.Denied("a patch or command")] if rejected else []


def _started(item: Loose) -> Iterator[signs.Sign]:
    match item["type"].text:
        case "command_execution":
            yield signs.Called(item["id"].text, "shell", {"command": item["command"].text})
        case "mcp_tool_call":
            yield signs.Called(item["id"].text, f"{item['server'].text}.{item['tool'].text}", item["arguments"].fields)


def _completed(item: Loose) -> Iterator[signs.Sign]:
    call, status = item["id"].text, item["status"].text
    failed = status in ("failed", "declined")
    match item["type"].text:
        case "agent_message":
            yield signs.Said(item["text"].text)
        case "reasoning":
            yield signs.Answering()
        case "command_execution":
            yield signs.Returned(call, item["aggregated_output"].text, failed)
            if status == "declined":
                yield signs.Denied("shell")
        case "file_change":
            paths = " ".join(change["path"].text for change in item["changes"].items)
            yield signs.Called(call, "apply_patch", {"path": paths})
            yield signs.Returned(call, status, failed)
            if failed:  # it could not be written, since a patch that does not fit never becomes an item
                yield signs.Denied("apply_patch")
        case "mcp_tool_call":
            yield signs.Returned(call, item["error"]["message"].text or item["result"]["content"].prose, failed)
        case "web_search":
            yield signs.Called(call, "web_search", {"query": item["query"].text})
        case "error" if item["message"].text.startswith("model rerouted: "):
            yield signs.Swapped(item["message"].text.rpartition("-> ")[2].partition(" ")[0])
        case "error":
            yield signs.Remark(item["message"].text)


def _spend(usage: Loose) -> Spend:
    read, written = usage["cached_input_tokens"].number, usage["cache_write_input_tokens"].number
    fresh = usage["input_tokens"].number - read - written
    return Spend(tokens(fresh, usage["output_tokens"].number, read, written) if usage.fields else None)
