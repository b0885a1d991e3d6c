"""opencode: `run --format json --print-logs --log-level ERROR`."""

import re
from collections.abc import Iterator

from vivad.agents import events
from vivad.agents.loose import Loose
from vivad.agents.outcome import Spend, tokens

WRITING_TOOLS = ("write", "edit", "apply_patch", "bash")
REFUSALS = ("The user has specified a rule", "The user rejected permission")
UNWRITABLE = re.compile(r"(Unknown|PermissionDenied): FileSystem\.(writeFile|makeDirectory|remove)")  # EROFS is unknown
LOGGED_FIELD = re.compile(r' ([\w.]+)=(?:"((?:[^"\\]|\\.)*+)"|(\S*))')


def event(line: Loose) -> Iterator[events.AgentEvent]:
    part = line["part"]
    if session := line["sessionID"].text:
        yield events.Session(session)
    match line["type"].text:
        case "step_start":
            yield events.Began()
            yield events.Answering()
        case "text":
            yield events.Said(part["text"].text)
        case "tool_use":
            yield from _tool(part)
        case "step_finish":
            yield from _step(part)
        case "error":
            name, error = line["error"]["name"].text, line["error"]["data"]
            vague = error["message"].text.startswith("Unexpected server error")  # the log has told the cause
            yield events.Trouble(
                "" if vague else error["message"].text or name,
                int(error["statusCode"].number),
                code=name,
            )
            yield events.Ended()


def complaint(text: str) -> list[events.AgentEvent]:
    """While it retries, opencode emits no event, not even one with the session's id."""
    if not text.startswith("timestamp="):
        return []
    logged = {name: quoted or bare for name, quoted, bare in LOGGED_FIELD.findall(text[:4000])}
    if logged.get("message") == "failed":
        return [events.Trouble(logged.get("error", ""))]
    if (logged.get("message"), logged.get("mode"), logged.get("small")) == ("stream error", "primary", "false"):
        return [
            events.Session(logged.get("session.id", "")),
            events.Trouble(logged.get("error.error", ""), retrying=True),
        ]
    return [events.Remark(logged.get("error.error") or logged.get("error", ""))]


def _tool(part: Loose) -> Iterator[events.AgentEvent]:
    call, tool, state = part["callID"].text, part["tool"].text, part["state"]
    failed = state["status"].text == "error" or tool == "invalid" or state["metadata"]["exit"].number > 0
    yield events.Called(call, tool, state["input"].fields)
    yield events.Returned(call, state["output"].text or state["error"].text, failed)
    if state["error"].text.startswith(REFUSALS) or UNWRITABLE.match(state["error"].text):
        yield events.Denied(tool)
    wanted = state["input"]["tool"].text
    if tool == "invalid" and wanted in WRITING_TOOLS and "unavailable tool" in state["input"]["error"].text:
        yield events.Denied(wanted)  # a tool that is denied outright is not offered


def _step(part: Loose) -> Iterator[events.AgentEvent]:
    used, reason = part["tokens"], part["reason"].text
    if used.fields:
        output = used["output"].number + used["reasoning"].number
        usage = tokens(used["input"].number, output, used["cache"]["read"].number, used["cache"]["write"].number)
        yield events.Spent(Spend(usage, part["cost"].amount or None))  # a model without prices costs 0
    if reason in ("length", "content-filter", "error"):
        yield events.Trouble(f"The answer was cut off ({reason})", reason="agent_error")
    if reason == "unknown":
        yield events.Unfinished()
    elif reason != "tool-calls":
        yield events.Ended()
