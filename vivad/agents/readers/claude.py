"""Claude Code: `-p --output-format stream-json --verbose`."""

from collections.abc import Iterator

from vivad.agents import events
from vivad.agents.loose import Loose
from vivad.agents.outcome import Spend, Usage, tokens
from vivad.model.causes import FailureReason
from vivad.model.language import english

REASONS: dict[str, FailureReason] = {"error_max_budget_usd": "over_budget"}


def event(line: Loose) -> Iterator[events.AgentEvent]:
    match line["type"].text:
        case "system":
            yield from _system(line)
        case "assistant":
            yield from _assistant(line)
        case "user":
            yield from blocks(line)
        case "rate_limit_event":
            limit = line["rate_limit_info"]
            paid_overage = limit["isUsingOverage"] or limit["overageStatus"].text.startswith("allowed")
            if limit["status"].text == "rejected" and not paid_overage:
                window = f" ({limit['rateLimitType'].text})" if limit["rateLimitType"].text else ""
                message = english(f"The usage limit is reached{window}")
                yield events.Trouble(message, 429, retrying=True, resets_at=limit["resetsAt"].number)
        case "result":
            yield from _bill(line)
            yield from result(line)


def blocks(line: Loose) -> Iterator[events.AgentEvent]:
    """The text, tool calls and tool results of a message."""
    for block in line["message"]["content"].items:
        match block["type"].text:
            case "text" if line["type"].text == "assistant":
                yield events.Said(block["text"].text, aside=bool(line["parent_tool_use_id"]))
            case "tool_use":
                yield events.Called(block["id"].text, block["name"].text, block["input"].fields)
            case "tool_result":
                yield events.Returned(block["tool_use_id"].text, block["content"].prose, bool(block["is_error"]))


def result(line: Loose) -> Iterator[events.AgentEvent]:
    if (session := line["session_id"].text) and line["startup_failure_reason"].text != "resume_target_not_found":
        yield events.Session(session)
    for denial in line["permission_denials"].items:
        yield events.Denied(denial["tool_name"].text)
    answer, subtype = line["result"].text, line["subtype"].text
    more = line["queued_turn_count"].number > 0
    if line["is_error"] or subtype.startswith("error"):  # after an API error the subtype still says "success"
        message = answer or line["error"]["message"].text or " ".join(error.text for error in line["errors"].items)
        yield events.Trouble(message or subtype, int(line["api_error_status"].number), REASONS.get(subtype))
        yield events.Ended(more=more)
    elif not answer and line["num_turns"].amount == 0:  # news of a background task that needed no turn
        yield events.Ended(more=more)
    elif line["stop_reason"].text == "refusal":
        yield events.Trouble(english("The model refused the task"), reason="agent_error")
        yield events.Ended(answer=answer, more=more)
    else:
        yield events.Ended(ok=True, answer=answer, more=more)


def _system(line: Loose) -> Iterator[events.AgentEvent]:
    match line["subtype"].text:
        case "init":
            yield events.Began()
            yield events.Session(line["session_id"].text)
            yield events.Resolved(line["model"].text)
        case "api_retry":
            status, error = int(line["error_status"].number), line["error"].text
            yield events.Trouble(
                f"HTTP {status} ({error})" if status else "Connection error",
                status,
                code=error,
                retrying=True,
                wait=line["retry_delay_ms"].number / 1000,
            )
        case "model_fallback" | "model_refusal_fallback" | "model_consent_fallback":
            yield events.Swapped(line["fallback_model"].text)
        case "permission_denied":
            yield events.Denied(line["tool_name"].text)
        case "background_tasks_changed":
            yield _background(line["tasks"].items, complete=True)
        case "task_started":
            yield _background([line], complete=False)
        case "task_notification":
            yield events.Background(ended=[line["task_id"].text])
            yield events.Remark(line["summary"].text)


def _background(tasks: list[Loose], complete: bool) -> events.Background:
    commands = [task["task_id"].text for task in tasks if task["task_type"].text == "local_bash"]
    return events.Background([task["task_id"].text for task in tasks], complete=complete, commands=commands)


def _assistant(line: Loose) -> Iterator[events.AgentEvent]:
    message, by_agent = line["message"], not line["parent_tool_use_id"]
    if line["error"]:  # the CLI's own words, dressed as the model's
        text, status = message["content"].prose, int(line["api_error_status"].number)
        yield events.Trouble(text, status, code=line["error"].text) if by_agent else events.Remark(text)
        return
    if by_agent and message["model"].text not in ("", "<synthetic>"):
        yield events.Served([message["model"].text])
    yield events.Spent(Spend(_usage(message["usage"])), message["id"].text)
    yield from blocks(line)


def _bill(line: Loose) -> Iterator[events.AgentEvent]:
    """The figures by model include sub-agents, which `usage` leaves out."""
    if recent := line["model_usage_since_last_result"].fields:
        yield events.Billed(_by_model(recent))
    elif line["model_usage_since_last_result"].value is None:
        usage = _by_model(line["modelUsage"].fields).usage or _usage(line["usage"])
        cost = None if _guessed(line["modelUsage"].fields) else line["total_cost_usd"].amount
        yield events.Billed(Spend(usage, cost), whole_session=True)
    else:
        yield events.Billed(Spend(tokens(0, 0, 0), 0))


def _by_model(models: dict[str, object]) -> Spend:
    names = ("inputTokens", "outputTokens", "cacheReadInputTokens", "cacheCreationInputTokens")
    each = (Loose(figures) for figures in models.values())
    spend = sum((Spend(tokens(*(one[name].number for name in names)), one["costUSD"].amount) for one in each), Spend())
    return Spend(spend.usage) if _guessed(models) else spend


def _guessed(models: dict[str, object]) -> bool:
    """It costs a model that it does not know at Claude's prices."""
    return any(Loose(figures)["costBasis"].text == "unknown" for figures in models.values())


def _usage(usage: Loose) -> Usage | None:
    names = ("input_tokens", "output_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")
    return tokens(*(usage[name].number for name in names)) if usage.fields else None
