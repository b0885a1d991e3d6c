"""The run's log, which vivad/agents/readers/acp.py reads.

The protocol sends a message in pieces and a tool call as a series of changes. Each becomes whole here, so that a line
means something by itself, and no secret is split over two.
"""

import json
import sys
import time

from vivad.agents.loose import Loose

LONGEST_TEXT = 100_000  # escaped, it still fits the longest line that is read
SIGN_OF_LIFE = 5.0  # seconds between the lines that show a long answer to be no stall


class Log:
    def __init__(self) -> None:
        self._words = ""
        self._calls: dict[str, dict[str, object]] = {}
        self._announced: dict[str, object] = {}  # the arguments that each call was logged with
        self._written = 0.0

    def write(self, kind: str, **fields: object) -> None:
        """In one piece, since the agent's stderr goes to the same file."""
        self._written = time.monotonic()
        line = json.dumps({"type": f"acp.{kind}", **fields}, ensure_ascii=False) + "\n"
        sys.stdout.buffer.write(line.encode(errors="replace"))
        sys.stdout.buffer.flush()

    def has_line(self, beginnings: list[str]) -> bool:
        """In the message so far."""
        return any(line.startswith(tuple(beginnings)) for line in self._words.splitlines())

    def take_words(self) -> str:
        words, self._words = self._words, ""
        return words

    def end_message(self) -> None:
        if (words := self.take_words()).strip():
            self.write("message", text=words)

    def update(self, update: Loose) -> None:
        match update["sessionUpdate"].text:
            case "agent_message_chunk":
                self._words = (self._words + update["content"]["text"].text)[:LONGEST_TEXT]
            case "tool_call" | "tool_call_update":
                self._change(update)
        if time.monotonic() - self._written > SIGN_OF_LIFE:
            self.write("working")

    def call(self, change: Loose) -> Loose:
        """All that is known of a tool call, with this change."""
        given = {name: value for name, value in change.fields.items() if value is not None}
        return Loose(self._calls.get(change["toolCallId"].text, {}) | given)

    def _change(self, change: Loose) -> None:
        id, call = change["toolCallId"].text, self.call(change)
        if id not in self._calls:
            self.end_message()
        self._calls[id] = call.fields
        over = call["status"].text in ("completed", "failed")
        # Its arguments may still be streaming in while it is pending.
        begun, given = call["status"].text != "pending", call["rawInput"].value
        if (begun and given != self._announced[id]) if id in self._announced else (begun or given):
            self._announced[id] = given
            arguments = call["rawInput"].fields if len(repr(call["rawInput"].value)) < LONGEST_TEXT else {}
            self.write("call", id=id, tool=call["name"].text or call["title"].text[:1000], arguments=arguments)
        if over:
            parts = (each["content"]["text"].text or each["path"].text for each in change["content"].items)
            text = "\n".join(filter(None, parts)) or call["rawOutput"].prose or call["rawOutput"]["output"].text
            self.write("result", id=id, text=text[:LONGEST_TEXT], failed=call["status"].text == "failed")
            del self._calls[id]
            del self._announced[id]
