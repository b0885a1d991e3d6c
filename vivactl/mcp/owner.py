"""The server for the owner's own agent, on the official SDK."""

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any

import mcp_types as types
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server
from mcp.shared.exceptions import MCPError

from vivactl.client import Refusal
from vivactl.mcp import INSTRUCTIONS, tools
from vivad import __version__


async def serve() -> None:
    server = Server("viva", version=__version__, instructions=INSTRUCTIONS, on_list_tools=_list, on_call_tool=_call)
    async with stdio_server() as (reader, writer):
        await server.run(reader, writer, server.create_initialization_options())


async def _list(context: object, params: object) -> types.ListToolsResult:
    try:
        return types.ListToolsResult.model_validate(await _in_thread(tools.list_tools))
    except Refusal as refusal:
        raise MCPError(types.INTERNAL_ERROR, tools.described(refusal)) from None


async def _call(context: object, params: types.CallToolRequestParams) -> types.CallToolResult:
    try:
        result = await _in_thread(lambda: tools.call_tool(params.name, params.arguments or {}))
    except tools.UnknownToolError as error:
        raise MCPError(types.INVALID_PARAMS, str(error)) from None
    return types.CallToolResult.model_validate(result)


async def _in_thread(ask: Callable[[], Any]) -> Any:
    """One of its own, so that a `wait` holds up neither other calls nor the server's exit."""
    answer: Future[Any] = Future()
    answer.set_running_or_notify_cancel()

    def work() -> None:
        try:
            answer.set_result(ask())
        except Exception as error:
            answer.set_exception(error)

    threading.Thread(target=work, daemon=True).start()
    return await asyncio.wrap_future(answer)
