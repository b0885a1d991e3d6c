"""The session files that Claude Code and Codex keep for themselves."""

import json
import os
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from msgspec import Struct

from vivad.agents import events
from vivad.agents.display import excerpt
from vivad.agents.lines import Line, lines
from vivad.agents.loose import Loose
from vivad.agents.readers.claude import blocks
from vivad.agents.transcript import PAGE
from vivad.agents.wording import LONGEST_MESSAGE, describe
from vivad.model.record import seconds_of, stamp
from vivad.model.transcript import labelled
from vivad.model.work import title_of

OPENING_LINES = 200
# What the CLIs add under the user's name.
_INJECTED = (
    "<environment_context>",
    "<user_instructions>",
    "# AGENTS.md instructions",
    "<system-reminder>",
    "<command-name>",
    "<command-message>",
    "<local-command-",
    "<turn_aborted>",
)


class Opening(Struct):
    tool: str
    cli_session: str
    started_at: str
    title: str


def opening_of(path: Path, secrets: Collection[str]) -> Opening | None:
    """None if the file is no transcript."""
    opening = None
    with path.open("rb") as file:
        for event in map(_event, islice(lines(file, 0, True), OPENING_LINES)):
            opening = opening or _identify(event, path)
            if opening and (asked := _asked(event)):
                opening.title = title_of(excerpt(asked, 400, secrets) or opening.title)
                break
    return opening


def folder_of(path: Path) -> Path | None:
    """Where the session worked."""
    with path.open("rb") as file:
        named = (
            each["cwd"].text or each["payload"]["cwd"].text
            for each in map(_event, islice(lines(file, 0, True), OPENING_LINES))
        )
        return next((Path(folder) for folder in named if os.path.isabs(folder) and os.path.isdir(folder)), None)


def transcript_page(path: Path, offset: int, secrets: Collection[str]) -> tuple[str, int]:
    """Redacted text from byte `offset` on, and where to go on. There is no more when the two are equal."""
    shown, end = [], offset
    with path.open("rb") as file:
        for line in lines(file, offset, True):
            event = _event(line)
            if line.whole and not event and not line.data.endswith(b"\n"):
                break  # still being written
            if asked := excerpt(_asked(event), LONGEST_MESSAGE, secrets):
                shown.append(labelled("user", asked))
            shown.append(describe(list(_events(event)), secrets, ""))
            end = line.end
            if end - offset >= PAGE:
                break
    return "".join(shown), end


def _event(line: Line) -> Loose:
    with suppress(ValueError, RecursionError):
        return Loose(json.loads(line.data.decode("utf-8-sig", "replace")) if line.whole else None)
    return Loose(None)


def _identify(event: Loose, path: Path) -> Opening | None:
    if event["type"].text == "session_meta":
        tool, id = "codex", event["payload"]["id"].text
    elif event["type"].text in ("user", "assistant") and event["sessionId"].text:
        # A sub-agent's file carries the id of the session that started it. A resumed or forked one may open with
        # lines of the session that it came from, and only its later lines have the id that it is named for.
        session = path.stem if _goes_on_as_named(path) else event["sessionId"].text
        tool, id = "claude", "/".join(filter(None, (session, event["agentId"].text)))
    else:
        return None
    started = path.stat().st_mtime
    with suppress(ValueError):
        started = seconds_of(event["timestamp"].text)
    return Opening(tool, excerpt(id, 200, ()), stamp(started), "(untitled)") if id else None


def _goes_on_as_named(path: Path) -> bool:
    with path.open("rb") as file:
        file.seek(max(path.stat().st_size - PAGE, 0))
        return bool(re.search(rb'"sessionId": ?"%s"' % re.escape(os.fsencode(path.stem)), file.read(PAGE)))


def _asked(event: Loose) -> str:
    """What the user typed."""
    message = event["payload"] if event["type"].text == "response_item" else event["message"]
    # Other lines, such as Claude Code's record of its requests, hold the same message again.
    if event["type"].text not in ("user", "response_item") or message["role"].text != "user" or event["isMeta"]:
        return ""
    texts = [message["content"].text, *(block["text"].text for block in message["content"].items)]
    return "\n".join(text for text in texts if text.strip() and not text.lstrip().startswith(_INJECTED))


def _events(event: Loose) -> Iterator[events.AgentEvent]:
    item = event["payload"]
    match event["type"].text, item["type"].text:
        case "user" | "assistant", _:
            yield from blocks(event)
        case "response_item", "message" if item["role"].text == "assistant":
            yield events.Said(item["content"].prose)
        case "response_item", "function_call" | "custom_tool_call":
            yield events.Called("", item["name"].text, {"command": item["arguments"].text or item["input"].text})
        case "response_item", "function_call_output" | "custom_tool_call_output":
            yield events.Returned("", item["output"].prose, False)
