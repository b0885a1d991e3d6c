"""One turn with an agent: open or load a session, send the prompt, and answer what the agent asks.

It uses the SDK's connection but not its models, which drop the fields of agents built on earlier releases.
"""

import asyncio
import glob
import json
import os
from contextlib import suppress
from pathlib import Path

from acp import PROTOCOL_VERSION, RequestError
from acp.connection import Connection, StreamEvent
from acp.stdio import spawn_stdio_connection

from vivad.agents.acp.log import LONGEST_TEXT, Log
from vivad.agents.acp.turn import Turn
from vivad.agents.loose import Loose

LONGEST_MESSAGE = 64 << 20
LAST_WORDS = 1.0  # seconds in which what an agent wrote before it ended is still read
HARMLESS = ("read", "search", "think", "fetch")
FOR_MCP = ("VIVA_SOCKET", "VIVA_EXECUTION", "VIVA_TASK")


class Client:
    def __init__(self, turn: Turn) -> None:
        self._turn, self._log = turn, Log()
        self._session: str | None = None  # set with the prompt, since a session that is loaded replays its history

    async def run(self, command: list[str]) -> int:
        """The exit code."""
        agent = spawn_stdio_connection(
            self._answer, *command, env=os.environ, observers=[self._hear], limit=LONGEST_MESSAGE
        )
        reply = None
        async with agent as (connection, process):
            watching = asyncio.create_task(_close_once_ended(connection, process))
            try:
                self._session = await self._open(connection)
                prompt = [{"type": "text", "text": Path(self._turn.prompt_file).read_bytes().decode()}]
                reply = await _ask(connection, "session/prompt", sessionId=self._session, prompt=prompt)
            except RequestError as error:
                details = f": {json.dumps(error.data, ensure_ascii=False)}" if error.data else ""
                self._log.end_message()
                self._log.write("error", message=f"{error}{details}"[:LONGEST_TEXT], code=error.code)
                return 1
            except ConnectionError:  # The agent has ended, and its stderr tells why.
                self._log.end_message()
            finally:
                watching.cancel()
        return max(process.returncode or 1, 1) if reply is None else self._conclude(reply)

    def _conclude(self, reply: Loose) -> int:
        """Once the agent has ended, and so has written its own log. Some call a failed turn an ordinary end."""
        turn, log = self._turn, self._log
        error = None
        if (turn.errors_as_answers and not reply["usage"]) or log.has_line(turn.failed_answers):
            error = log.take_words() or "The turn failed"
        elif turn.error_log:
            error = _logged_error(turn.error_log.replace("{session}", glob.escape(self._session or "")))
        log.end_message()
        if error:
            log.write("error", message=error[:LONGEST_TEXT], usage=reply["usage"].fields)
            return 1
        log.write("end", reason=reply["stopReason"].text, usage=reply["usage"].fields)
        return 0

    async def _open(self, connection: Connection) -> str:
        turn = self._turn
        hello = await _ask(connection, "initialize", protocolVersion=PROTOCOL_VERSION, clientCapabilities={})
        able = hello["agentCapabilities"]
        resumes = able["sessionCapabilities"]["resume"].value is not None
        method = "session/load" if able["loadSession"] else "session/resume" if resumes else None
        place = {"cwd": turn.cwd, "mcpServers": [_server(turn.mcp)] if turn.mcp else []}
        if id := turn.session:
            session = await _ask(connection, method or "session/load", sessionId=id, **place)
        else:
            session = await _ask(connection, "session/new", **place)
            id = session["sessionId"].text
        if method:  # Without an id, a continuation starts from the brief.
            self._log.write("session", id=id)
        options = [each for each in session["configOptions"].items if each["category"].text == "model"]
        if turn.model and options:
            await _set_model_option(connection, id, options[0], turn.model)
        elif turn.model and await _set_model(connection, id, session["models"], turn.model) and method:
            await _ask(connection, method, sessionId=id, **place)  # Hermes drops its MCP tools with the old model
        return id

    def _hear(self, event: StreamEvent) -> None:
        """An observer gets the messages in their order, which a handler does not."""
        message = Loose(event.message)
        if message["method"].text == "session/update" and message["params"]["sessionId"].text == self._session:
            self._log.update(message["params"]["update"])

    async def _answer(self, method: str, params: object, is_notification: bool) -> object:
        if is_notification:
            return None
        if method != "session/request_permission":
            raise RequestError.method_not_found(method)
        call = self._log.call(Loose(params)["toolCall"])
        allowed = self._turn.may_write or call["kind"].text in HARMLESS
        # Once is preferred, since an agent may store "always" in its settings.
        kinds = ("allow_once", "allow_always") if allowed else ("reject_once",)
        fitting = [each for kind in kinds for each in Loose(params)["options"].items if each["kind"].text == kind]
        if not (allowed and fitting):
            self._log.write("denied", tool=call["title"].text[:1000] or "a tool")
        chosen = {"outcome": "selected", "optionId": fitting[0]["optionId"].value} if fitting else None
        return {"outcome": chosen or {"outcome": "cancelled"}}


async def _ask(connection: Connection, method: str, **params: object) -> Loose:
    return Loose(await connection.send_request(method, params))


async def _close_once_ended(connection: Connection, process: asyncio.subprocess.Process) -> None:
    """A program that the agent left running keeps the pipe open, so neither reading nor `wait` would tell."""
    while process.returncode is None:
        await asyncio.sleep(LAST_WORDS)
    await asyncio.sleep(LAST_WORDS)
    await asyncio.shield(connection.close())


def _logged_error(pattern: str) -> str:
    error = ""
    for path in glob.glob(pattern):
        with open(path, "rb") as records:
            for line in (line for line in records if b'"turn.ended"' in line):
                with suppress(ValueError):
                    if (record := Loose(json.loads(line)))["type"].text == "turn.ended":
                        error = record["error"]["message"].text
    return error


def _server(command: list[str]) -> dict[str, object]:
    env = [{"name": name, "value": os.environ[name]} for name in FOR_MCP if name in os.environ]
    return {"name": "viva", "command": command[0], "args": command[1:], "env": env}


async def _set_model_option(connection: Connection, id: str, option: Loose, model: str) -> None:
    offered = [one for each in option["options"].items for one in each["options"].items or [each]]
    value = next((each["value"].text for each in offered if each["name"].text == model), model)
    if value != option["currentValue"].text:
        await _ask(connection, "session/set_config_option", sessionId=id, configId=option["id"].text, value=value)


async def _set_model(connection: Connection, id: str, models: Loose, model: str) -> bool:
    """As earlier releases of the protocol had it. True if the model was changed."""
    value = next(
        (each["modelId"].text for each in models["availableModels"].items if each["name"].text == model), model
    )
    if not models or value == models["currentModelId"].text:
        return False
    await _ask(connection, "session/set_model", sessionId=id, modelId=value)
    return True
