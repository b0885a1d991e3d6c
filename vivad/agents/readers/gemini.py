"""Gemini CLI: `-o stream-json`."""

import re
from collections.abc import Iterator

from vivad.agents import events
from vivad.agents.loose import Loose
from vivad.agents.outcome import Spend, tokens

WRITING_TOOLS = ("write_file", "replace", "run_shell_command")
RETRY = re.compile(r"Attempt \d+ failed(?: with status (\d{3}))?")


def event(line: Loose) -> Iterator[events.AgentEvent]:
    match line["type"].text:
        case "init":
            yield events.Session(line["session_id"].text)
        case "message" if line["role"].text == "assistant":
            yield events.Said(line["content"].text, piece=bool(line["delta"]))
        case "tool_use":
            yield events.Called(line["tool_id"].text, line["tool_name"].text, line["parameters"].fields)
        case "tool_result":
            yield from _tool_result(line)
        case "error" if line["severity"].text == "warning" and "Loop detected" not in line["message"].text:
            yield events.Remark(line["message"].text)
        case "error":
            yield events.Trouble(line["message"].text)
        case "result":
            yield from _result(line)


def complaint(text: str) -> list[events.AgentEvent]:
    retry = RETRY.match(text)
    return [events.Trouble(text, int(retry[1] or 0), retrying=True)] if retry else []


def _tool_result(line: Loose) -> Iterator[events.AgentEvent]:
    call, error = line["tool_id"].text, line["error"]
    tool, text = call.partition("__")[0], line["output"].text or error["message"].text
    # A command's exit code is not in the stream, so only its last words can show that it was refused.
    refused = tool == "run_shell_command" and text.rstrip().endswith(("Read-only file system", "not permitted"))
    yield events.Returned(call, text, refused or line["status"].text == "error")
    withheld = error["type"].text == "tool_not_registered" and tool in WRITING_TOOLS  # a policy removes what it denies
    if withheld or error["type"].text in ("policy_violation", "permission_denied"):
        yield events.Denied(tool)


def _result(line: Loose) -> Iterator[events.AgentEvent]:
    stats = line["stats"]
    if stats.fields:
        sent, cached = stats["input_tokens"].number, stats["cached"].number
        # Thinking is only in the total.
        output = max(stats["output_tokens"].number, stats["total_tokens"].number - sent)
        yield events.Billed(Spend(tokens(sent - cached, output, cached)))
    if models := [name for name in stats["models"].fields if stats["models"][name]["output_tokens"].number]:
        yield events.Served(models)
    if line["status"].text != "success":
        yield events.Trouble(line["error"]["message"].text)
    yield events.Ended()  # it says "success" even after giving up on a loop
