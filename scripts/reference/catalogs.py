"""The fields of each catalog, and the entries that are shipped."""

import json
import re
from collections.abc import Iterator
from inspect import cleandoc, getdoc
from typing import TypeVar

import msgspec

from reference.comments import ROOT, explanation
from reference.markdown import code, table
from reference.structs import field_table, within
from vivad.agents import acp
from vivad.agents.catalog.failures import Failure
from vivad.agents.catalog.records import Engine, Provider, Role, Worker
from vivad.protocol.config import CATALOG

T = TypeVar("T")
_EXAMPLES = {
    Role: [
        '{"id": "auditor", "title": "Auditor", "purpose": "Checks licences.",\n'
        '   "allowed_modes": ["read_only"], "default_mode": "read_only"}'
    ],
    Engine: [
        '{"id": "opus", "tool": "claude", "model": "opus"}',
        '{"id": "metered", "tool": "claude", "secrets": {"ANTHROPIC_API_KEY": {"file": "~/.keys/anthropic"}}}',
        '{"id": "work", "tool": "claude", "env": {"CLAUDE_CONFIG_DIR": "~/.claude-work"}}',
        '{"id": "local", "tool": "claude", "model": "mine", "env": {"ANTHROPIC_BASE_URL": "http://localhost:8099"}}',
    ],
    Worker: [
        '{"name": "claude", "command": "/opt/claude/bin/claude"}',
        '{"name": "mine", "command": "my-agent", "args": ["--yes"], "writable": ["~/.my-agent"]}',
        '{"name": "other", "command": "other-agent", "args": ["acp"], "reader": "acp"}',
    ],
    Failure: ['{"id": "my-relay", "reason": "overloaded", "words": ["无可用渠道"]}'],
}
_PACKAGES = {
    "claude": "@anthropic-ai/claude-code",
    "codex": "@openai/codex",
    "gemini": "@google/gemini-cli",
    "opencode": "opencode-ai",
    "pi": "@earendil-works/pi-coding-agent",
    "qwen": "@qwen-code/qwen-code",
    "hermes": "hermes-agent",
    "kimi": "@moonshot-ai/kimi-code",
}


def _kind(record: type) -> str:
    return f"{record.__name__.lower()}s"


def shipped(record: type[T]) -> list[T]:
    text = (ROOT / "config" / f"{_kind(record)}.json").read_bytes()
    return msgspec.json.decode(text, type=dict[str, list[record]])[_kind(record)]


def _catalog(record: type, entries: Iterator[str]) -> Iterator[str]:
    yield f"## {_kind(record).title()}"
    yield getdoc(record)
    if examples := _EXAMPLES.get(record):
        listed = ",\n  ".join(examples)
        msgspec.json.decode(f"[{listed}]", type=list[record])
        yield f'```json\n{{"{_kind(record)}": [\n  {listed}\n]}}\n```'
    yield field_table(record)
    yield f"### Shipped {_kind(record)}"
    yield from entries


def _listing(record: type, *names: str) -> Iterator[str]:
    def cell(value: object) -> str:
        return code(*value) if isinstance(value, list) else str(value or "")

    rows = ([code(it.id), *(cell(getattr(it, name)) for name in names)] for it in shipped(record))
    yield table(map(code, ["id", *names]), rows)
    yield f"The whole entries are in [`config/{_kind(record)}.json`](../../config/{_kind(record)}.json)."


def _engines() -> Iterator[str]:
    names = code(*(it.id for it in shipped(Engine)))
    yield f"Each has its worker's name, and uses your login and the model that the CLI would choose: {names}."


def _tested_versions() -> dict[str, str]:
    clis = ROOT / "tests/clis"
    pins = dict(re.findall(r"(?m)^([\w-]+)==(\S+)", (clis / "hermes/requirements.txt").read_text()))
    for file in (clis / "package.json", clis / "kimi/package.json"):
        pins |= json.loads(file.read_text())["dependencies"]
    return {worker: pins[package] for worker, package in _PACKAGES.items()}


def _workers() -> Iterator[str]:
    versions = _tested_versions()
    for it in shipped(Worker):
        yield f"**{it.name}**" + (f", tested with {versions[it.name]}" if it.name in versions else "")
        keys = (
            [f"A key goes in {' or '.join(map(code, it.identity.keys))}."] if it.identity and it.identity.keys else []
        )
        held = ["The proxy can add its API key, so that the run holds only a stand-in."] * bool(it.key_variables)
        yield "\n".join(f"- {note}" for note in [*keys, *held, *it.notes])
    yield "### Agent Client Protocol"
    yield explanation(acp)


def page() -> Iterator[str]:
    yield "# Catalogs"
    yield "Roles, engines, providers, workers and failures are data, each in a JSON file of that name."
    yield cleandoc(CATALOG.details)
    catalogs = {
        Role: _listing(Role, "purpose", "allowed_modes", "default_mode"),
        Engine: _engines(),
        Provider: _listing(Provider, "title", "tool", "url", "model", "needs"),
        Worker: _workers(),
        Failure: _listing(Failure, "reason", "statuses", "codes", "scope"),
    }
    for record, entries in catalogs.items():
        yield from _catalog(record, entries)
    yield "## Parts of entries"
    for part in dict.fromkeys(it for record in catalogs for it in within(msgspec.inspect.type_info(record))):
        if part not in catalogs:
            yield from (f"### {part.__name__}", getdoc(part), field_table(part))
