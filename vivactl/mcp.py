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
    server = Server(
        "viva", version=__version__, instructions=_INSTRUCTIONS, on_list_tools=_list_tools, on_call_tool=_call_tool
    )
    async with stdio_server() as (reader, writer):
        await server.run(reader, writer, server.create_initialization_options())


async def _list_tools(context: object, params: object) -> types.ListToolsResult:
    try:
        commands = await _request("commands", {})
    except Refusal as refusal:
        raise MCPError(types.INTERNAL_ERROR, _described(refusal)) from None
    return types.ListToolsResult(tools=[_tool(command) for command in commands if command["tool"]])


async def _call_tool(context: object, params: types.CallToolRequestParams) -> types.CallToolResult:
    try:
        result = await _request(await _command_of(params.name), params.arguments or {})
    except Refusal as refusal:
        return types.CallToolResult(content=[types.TextContent(text=_described(refusal))], is_error=True)
    return types.CallToolResult(content=[types.TextContent(text=json.dumps(result, ensure_ascii=False))])


async def _command_of(tool: str) -> str:
    for command in await _request("commands", {}):
        if _tool_name(command) == tool:
            if not command["tool"]:
                raise Refusal("NOT_FOUND", f"{tool} is not offered as a tool", "Use `vivactl` for it.")
            return str(command["name"])
    return tool.replace("_", ".")  # not the caller's to use, if it exists: the gate refuses it on record


def _tool_name(command: dict[str, Any]) -> str:
    return str(command["name"]).replace(".", "_")  # several model APIs refuse a dot


def _tool(command: dict[str, Any]) -> types.Tool:
    return types.Tool(
        name=_tool_name(command),
        description=command["description"],
        input_schema=command["arguments"],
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
