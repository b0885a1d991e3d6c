"""What the two servers answer, in MCP's own shapes. Each call passes the same gate as the command line's."""

import json
from typing import Any

from vivactl.client import Refusal, call

_known: dict[str, dict[str, Any]] = {}  # the caller's commands, by tool name


class UnknownToolError(Exception):
    """MCP makes this an error of the protocol, and no result."""


def list_tools() -> dict[str, Any]:
    _refresh()
    return {"tools": [_tool(command) for command in list(_known.values()) if command["tool"]]}


def call_tool(name: str, arguments: dict[str, Any]) -> dict[str, Any]:
    try:
        text, failed = json.dumps(call(_command_of(_tool_name(name)), **arguments), ensure_ascii=False), False
    except Refusal as refusal:
        if _tool_name(name) not in _known and refusal.code == "USAGE":  # the daemon has no such command
            raise UnknownToolError(f"Unknown tool: {name[:80]}. {refusal.hint}") from None
        text, failed = described(refusal), True
    return {"content": [{"type": "text", "text": text}], "isError": failed}


def described(refusal: Refusal) -> str:
    return f"{refusal.code}: {refusal.message}\n{refusal.hint}"


def _refresh() -> None:
    global _known
    _known = {_tool_name(command["name"]): command for command in call("commands")}


def _command_of(tool: str) -> str:
    if tool not in _known:
        _refresh()
    if tool not in _known:  # not the caller's to use, if it exists: the gate refuses it on record
        return tool.replace("_", ".")
    if not _known[tool]["tool"]:
        raise Refusal("NOT_FOUND", f"{tool} is not offered as a tool", "Use `vivactl` for it.")
    return str(_known[tool]["name"])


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


def _tool(command: dict[str, Any]) -> dict[str, Any]:
    return {
        "name": _tool_name(command["name"]),
        "description": command["description"],
        "inputSchema": _portable(command["arguments"]),
        "annotations": {"readOnlyHint": not command["changes"]},
    }
