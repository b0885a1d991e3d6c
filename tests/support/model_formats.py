"""The four wire formats that the model stub speaks: Anthropic Messages, OpenAI Responses, OpenAI chat and Gemini."""

import json
from typing import NamedTuple

CHAT_USAGE = {
    "prompt_tokens": 100,
    "completion_tokens": 20,
    "total_tokens": 120,
    "prompt_tokens_details": {"cached_tokens": 40},
}


class Call(NamedTuple):
    name: str
    args: dict | str  # a string for a custom tool of the Responses API
    namespace: str | None = None


def api_of(path):
    marks = {"/messages": "anthropic", "/responses": "responses", "/chat/": "chat"}
    return next((api for mark, api in marks.items() if mark in path), "gemini")


def tools_of(api, body):
    """The tools on offer, each with its namespace."""
    tools = list(body.get("tools") or [])
    if api == "gemini":
        return {function["name"]: None for tool in tools for function in tool.get("functionDeclarations", [])}
    if api == "chat":
        return {tool["function"]["name"]: None for tool in tools}
    for item in body.get("input", []):
        if item.get("type") in ("additional_tools", "tool_search_output"):
            tools += item.get("tools", [])
    offered = {}
    for tool in tools:
        if tool.get("type") == "namespace":
            offered |= {inner["name"]: tool["name"] for inner in tool["tools"]}
        else:
            offered[tool.get("name") or tool.get("type")] = None
    return offered


def results_of(api, body):
    """The tool results in a request, oldest first."""
    if api == "anthropic":
        blocks = [block for m in body.get("messages", []) if isinstance(m["content"], list) for block in m["content"]]
        return [block.get("content") for block in blocks if block.get("type") == "tool_result"]
    if api == "responses":
        return [item.get("output") for item in body.get("input", []) if str(item.get("type")).endswith("_output")]
    if api == "chat":
        return [m.get("content") for m in body.get("messages", []) if m["role"] == "tool"]
    parts = [part for content in body.get("contents", []) for part in content.get("parts", [])]
    return [part["functionResponse"].get("response") for part in parts if "functionResponse" in part]


def call_for(api, step, tools):
    if "js" in step:
        return Call("exec", step["js"], tools.get("exec"))
    if "tool" in step:
        wanted = step["tool"]
        name = wanted if wanted in tools else next((name for name in tools if wanted in name), wanted)
        return Call(name, step.get("args", {}), tools.get(name))
    if "shell" in step:
        return _shell_call(api, step["shell"], step.get("extra", {}), tools)
    return _write_call(api, str(step["write"]), step["content"], tools)


def _shell_call(api, command, extra, tools):
    if api == "responses":
        args = {"cmd": command, "yield_time_ms": 30000, **extra}
        if "exec_command" not in tools and "exec" in tools:
            return Call("exec", f"text(await tools.exec_command({json.dumps(args)}))", tools["exec"])
        return Call("exec_command", args, tools.get("exec_command"))
    usual = {"anthropic": "Bash", "gemini": "run_shell_command"}.get(api, "bash")
    name = next((name for name in ("Bash", "bash", "run_shell_command") if name in tools), usual)
    return Call(name, {"command": command, "description": "scripted", **extra})


def _write_call(api, path, content, tools):
    if api == "responses":
        patch = f"*** Begin Patch\n*** Add File: {path}\n+{content}\n*** End Patch\n"
        if "apply_patch" in tools:
            return Call("apply_patch", patch, tools["apply_patch"])
        return _shell_call(api, f"apply_patch <<'P'\n{patch}P", {}, tools)
    if api == "anthropic":
        return Call("Write", {"file_path": path, "content": content})
    if api == "gemini" or "read_file" in tools:
        return Call("write_file", {"file_path": path, "content": content})
    return Call("write", {"filePath" if "glob" in tools else "path": path, "content": content})


def error_body(api, status, model):
    """What the real service answers with this status."""
    if api == "anthropic":
        kind, message = {
            401: ("authentication_error", "invalid x-api-key"),
            404: ("not_found_error", f"model: {model}"),
            429: ("rate_limit_error", "This request would exceed your rate limit"),
            529: ("overloaded_error", "Overloaded"),
        }.get(status, ("api_error", "boom"))
        return {"type": "error", "error": {"type": kind, "message": message}}
    if api == "gemini":
        kind, message = {
            401: ("UNAUTHENTICATED", "API key not valid."),
            404: ("NOT_FOUND", f"models/{model} is not found for API version v1beta"),
            429: ("RESOURCE_EXHAUSTED", "Resource has been exhausted (e.g. check quota)."),
        }.get(status, ("INTERNAL", "boom"))
        return {"error": {"code": status, "message": message, "status": kind}}
    code, message = {
        401: ("invalid_api_key", "Incorrect API key provided"),
        404: ("model_not_found", f"The model `{model}` does not exist"),
        429: ("rate_limit_exceeded", "Rate limit reached"),
    }.get(status, ("server_error", "boom"))
    kind = "requests" if status == 429 else "invalid_request_error"
    return {"error": {"message": message, "type": kind, "code": code}}


def _anthropic(model, call, text, uid):
    usage = {"input_tokens": 100, "output_tokens": 1, "cache_read_input_tokens": 40, "cache_creation_input_tokens": 0}
    message = {"id": f"msg_{uid}", "type": "message", "role": "assistant", "model": model, "content": []}
    if call:
        block = {"type": "tool_use", "id": f"toolu_{uid}", "name": call.name, "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(call.args)}
    else:
        block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": text}
    stop = {"stop_reason": "tool_use" if call else "end_turn", "stop_sequence": None}
    return [
        {"type": "message_start", "message": {**message, "stop_reason": None, "usage": usage}},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": stop, "usage": {"output_tokens": 20}},
        {"type": "message_stop"},
    ]


def _responses_item(call, text, uid):
    if not call:
        content = [{"type": "output_text", "text": text}]
        return {"type": "message", "role": "assistant", "id": f"msg_{uid}", "content": content}
    item = {"call_id": f"call_{uid}"} | ({"namespace": call.namespace} if call.namespace else {})
    if call.name == "tool_search":
        return item | {"type": "tool_search_call", "execution": "client", "arguments": call.args}
    if isinstance(call.args, str):
        return item | {"type": "custom_tool_call", "name": call.name, "input": call.args}
    return item | {"type": "function_call", "name": call.name, "arguments": json.dumps(call.args)}


def _responses(model, call, text, uid):
    usage = {
        "input_tokens": 100,
        "input_tokens_details": {"cached_tokens": 40},
        "output_tokens": 20,
        "output_tokens_details": {"reasoning_tokens": 0},
        "total_tokens": 120,
    }
    return [
        {"type": "response.created", "response": {"id": f"resp_{uid}"}},
        {"type": "response.output_item.done", "output_index": 0, "item": _responses_item(call, text, uid)},
        {"type": "response.completed", "response": {"id": f"resp_{uid}", "usage": usage}},
    ]


def _chat(model, call, text, uid):
    chunk = {"id": f"chatcmpl-{uid}", "object": "chat.completion.chunk", "created": 1, "model": model}
    delta = {"content": text}
    if call:
        function = {"name": call.name, "arguments": json.dumps(call.args)}
        delta = {"tool_calls": [{"index": 0, "id": f"call_{uid}", "type": "function", "function": function}]}
    finish = {"index": 0, "delta": {}, "finish_reason": "tool_calls" if call else "stop"}
    return [
        {**chunk, "choices": [{"index": 0, "delta": {"role": "assistant", **delta}, "finish_reason": None}]},
        {**chunk, "choices": [finish], "usage": CHAT_USAGE},
    ]


def _gemini(model, call, text, uid):
    part = {"functionCall": {"name": call.name, "args": call.args}} if call else {"text": text}
    usage = {"promptTokenCount": 100, "candidatesTokenCount": 20, "totalTokenCount": 120, "cachedContentTokenCount": 40}
    candidate = {"content": {"role": "model", "parts": [part]}, "finishReason": "STOP", "index": 0}
    return [{"candidates": [candidate], "modelVersion": model, "responseId": uid, "usageMetadata": usage}]


def event_stream(api, model, call, text, uid):
    """One turn as server-sent events: a tool call if there is one, else the text."""
    events = {"anthropic": _anthropic, "responses": _responses, "chat": _chat, "gemini": _gemini}[api]
    frames = [
        (f"event: {event['type']}\n" if "type" in event else "") + f"data: {json.dumps(event)}\n\n"
        for event in events(model, call, text, uid)
    ]
    return "".join(frames) + ("data: [DONE]\n\n" if api == "chat" else "")


def whole_answer(api, model, text, uid):
    """The answer to a side call that is not streamed, such as a title or Gemini's choice of model."""
    if api == "gemini":
        choice = {"complexity_reasoning": "x", "complexity_score": 90, "reasoning": "x", "model_choice": "pro"}
        return _gemini(model, None, json.dumps({**choice, "next_speaker": "user"}), uid)[0]
    if api == "anthropic":
        message = _anthropic(model, None, text, uid)[0]["message"]
        return {**message, "content": [{"type": "text", "text": text}], "stop_reason": "end_turn"}
    choices = [{"index": 0, "message": {"role": "assistant", "content": text}, "finish_reason": "stop"}]
    return {
        "id": uid,
        "object": "chat.completion",
        "created": 1,
        "model": model,
        "usage": CHAT_USAGE,
        "choices": choices,
    }
