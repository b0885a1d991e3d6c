"""The daemon's command table as MCP tools. Each call passes the same gate as the command line's."""

import asyncio
import json
import threading
from concurrent.futures import Future
from typing import Any

import mcp_types as types
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server
from mcp.shared.exceptions import MCPError

from vivactl.client import Refusal, call
from vivad import __version__

_INSTRUCTIONS = (
    "Viva runs a standing team of AI members, each confined to its own git worktree. `member_list` names them. "
    "`run` hands one a new task and returns at once; the work goes on after you end. "
    "`wait` and `show` give the outcome, which is good only if `success` is true."
)


def serve() -> None:
    asyncio.run(_serve())


async def _serve() -> None:
    tools = _Tools()
    server = Server(
        "viva", version=__version__, instructions=_INSTRUCTIONS, on_list_tools=tools.list, on_call_tool=tools.call
    )
    async with stdio_server() as (reader, writer):
        await server.run(reader, writer, server.create_initialization_options())


class _Tools:
    def __init__(self) -> None:
        self._commands: dict[str, dict[str, Any]] = {}  # by tool name

    async def list(self, context: object, params: object) -> types.ListToolsResult:
        try:
            await self._refresh()
        except Refusal as refusal:
            raise MCPError(types.INTERNAL_ERROR, _described(refusal)) from None
        return types.ListToolsResult(tools=[_tool(command) for command in self._commands.values() if command["tool"]])

    async def call(self, context: object, params: types.CallToolRequestParams) -> types.CallToolResult:
        try:
            result = await _request(await self._command_of(_tool_name(params.name)), params.arguments or {})
        except Refusal as refusal:
            return types.CallToolResult(content=[types.TextContent(text=_described(refusal))], is_error=True)
        return types.CallToolResult(content=[types.TextContent(text=json.dumps(result, ensure_ascii=False))])

    async def _refresh(self) -> None:
        self._commands = {_tool_name(command["name"]): command for command in await _request("commands", {})}

    async def _command_of(self, tool: str) -> str:
        if tool not in self._commands:
            await self._refresh()
        if tool not in self._commands:  # not the caller's to use, if it exists: the gate refuses it on record
            return tool.replace("_", ".")
        if not self._commands[tool]["tool"]:
            raise Refusal("NOT_FOUND", f"{tool} is not offered as a tool", "Use `vivactl` for it.")
        return str(self._commands[tool]["name"])


def _tool_name(command: str) -> str:
    return command.replace(".", "_")  # several model APIs refuse a dot


def _portable(schema: Any) -> Any:
    """A tuple as a plain array: OpenAI's API refuses every request that offers an array without `items`.

    An argument that may be null is only optional here, since each word is paid for in every request to the model.
    """
    if isinstance(schema, list):
        return [_portable(item) for item in schema]
    if not isinstance(schema, dict):
        return schema
    portable = {key: _portable(value) for key, value in schema.items()}
    if len(kinds := portable.get("anyOf", ())) == 2 and kinds[1] == {"type": "null"} and not portable.get("default"):
        portable = {key: value for key, value in portable.items() if key not in ("anyOf", "default")} | kinds[0]
    if "prefixItems" in portable:
        portable["items"] = {"anyOf": portable.pop("prefixItems")}
    return portable


def _tool(command: dict[str, Any]) -> types.Tool:
    return types.Tool(
        name=_tool_name(command["name"]),
        description=command["description"],
        input_schema=_portable(command["arguments"]),
        annotations=types.ToolAnnotations(read_only_hint=not command["changes"]),
    )


def _described(refusal: Refusal) -> str:
    return f"{refusal.code}: {refusal.message}\n{refusal.hint}"


async def _request(command: str, arguments: dict[str, Any]) -> Any:
    """Each has a thread of its own, so that a `wait` holds up neither other calls nor the server's exit."""
    answer: Future[Any] = Future()
    answer.set_running_or_notify_cancel()

    def ask() -> None:
        try:
            answer.set_result(call(command, **arguments))
        except Exception as error:
            answer.set_exception(error)

    threading.Thread(target=ask, daemon=True).start()
    return await asyncio.wrap_future(answer)
