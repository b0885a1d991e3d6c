"""The server inside a run. Every live agent has one, and the SDK would cost each 50 MiB and half a second.

It speaks the four requests of MCP's handshake versions that a server of tools needs. It keeps no state, so once idle it
starts itself afresh, which gives back the memory of all that a request has loaded.
"""

import os
import select
import sys

IDLE_SECONDS = 3
_VERSIONS = ("2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05")
_PARSE_ERROR, _NO_SUCH_METHOD, _INVALID_PARAMS, _INTERNAL_ERROR = -32700, -32601, -32602, -32603


def serve() -> None:
    import threading

    unread, writing = bytearray(), threading.Lock()

    def reply(line: bytearray) -> None:
        if answer := _answer(line):
            with writing:
                sys.stdout.buffer.write(answer + b"\n")
                sys.stdout.flush()

    while True:
        if not select.select([0], [], [], IDLE_SECONDS)[0]:
            if not unread and threading.active_count() == 1:
                os.execv(sys.executable, [sys.executable, "-ISB", __file__, *sys.orig_argv[1:]])
        elif chunk := os.read(0, 1 << 16):
            unread += chunk
            if b"\n" in chunk:
                *lines, unread = unread.split(b"\n")
                for line in filter(bytearray.strip, lines):  # A `wait` holds up no other call.
                    threading.Thread(target=reply, args=[line], daemon=True).start()
        else:
            return


def _answer(line: bytearray) -> bytes | None:
    import json

    try:
        request = json.loads(line)
        if "id" not in request or "method" not in request:  # a notification
            return None
        id, outcome = request["id"], _guarded(request["method"], request.get("params") or {})
    except (ValueError, TypeError, RecursionError) as error:
        id, outcome = None, _error(_PARSE_ERROR, str(error))
    return json.dumps({"jsonrpc": "2.0", "id": id, **outcome}).encode()


def _guarded(method: object, params: object) -> dict[str, object]:
    """A client waits for ever unless an answer has its request's id."""
    try:
        return _outcome(method, params)
    except Exception as error:
        return _error(_INTERNAL_ERROR, f"{type(error).__name__}: {error}")


def _outcome(method: object, params: object) -> dict[str, object]:
    from vivactl.client import Refusal
    from vivactl.mcp import INSTRUCTIONS, tools
    from vivad import __version__

    match method, params:
        case "initialize", {"protocolVersion": asked}:
            version, server = asked if asked in _VERSIONS else _VERSIONS[0], {"name": "viva", "version": __version__}
            about = {"capabilities": {"tools": {}}, "serverInfo": server, "instructions": INSTRUCTIONS}
            return {"result": {"protocolVersion": version, **about}}
        case "ping", _:
            return {"result": {}}
        case "tools/list", _:
            try:
                return {"result": tools.list_tools()}
            except Refusal as refusal:
                return _error(_INTERNAL_ERROR, tools.described(refusal))
        case "tools/call", {"name": str(name), **rest} if isinstance(arguments := rest.get("arguments") or {}, dict):
            try:
                return {"result": tools.call_tool(name, arguments)}
            except tools.UnknownToolError as error:
                return _error(_INVALID_PARAMS, str(error))
        case "initialize" | "tools/call", _:
            return _error(_INVALID_PARAMS, "Invalid params")
    return _error(_NO_SUCH_METHOD, "Method not found")


def _error(code: int, message: str) -> dict[str, object]:
    return {"error": {"code": code, "message": message}}


if __name__ == "__main__":  # at rest: a bare interpreter, until the next request
    select.select([0], [], [])
    os.execv(sys.executable, [sys.executable, *sys.argv[1:]])
