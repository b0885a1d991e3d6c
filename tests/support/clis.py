"""The pinned agent CLIs in tests/clis, each pointed at a model stub from a scratch home.

clis.configure(viva_home, home, claude=stub, codex=other_stub)        the engines `claude` and `codex` now work
clis.start(viva)
"""

import json
import os
from pathlib import Path

BIN = (Path(__file__).parents[1] / "clis" / "node_modules").resolve() / ".bin"
# The pinned Node.js comes first, and the machine's own agent CLIs are never found.
PATH = f"{BIN}{os.pathsep}{os.defpath}"
NAMES = ("claude", "codex", "gemini", "opencode", "pi", "qwen")
KEY = "sk-dummy-0123456789abcdef"
MODELS = {
    "claude": "claude-sonnet-4-5",
    "codex": "stub-model",
    "gemini": "gemini-2.5-pro",
    "opencode": "stub/stub-model",
    "pi": "stub/stub-model",
    "qwen": "stub-model",
}
# Qwen Code and Gemini CLI parse commands with WebAssembly. V8 spends seconds optimising it, and exit waits for that.
UNOPTIMISED = "--import=data:text/javascript,process.getBuiltinModule(`v8`).setFlagsFromString(`--liftoff-only`)"
KEY_NAMES = dict.fromkeys(NAMES, "STUB_API_KEY")
KEY_NAMES |= {"claude": "ANTHROPIC_API_KEY", "gemini": "GEMINI_API_KEY", "qwen": "OPENAI_API_KEY"}


def engine(name, url):
    """The catalog entry that sends this CLI to the stub at `url`, and nowhere else."""
    quiet = ("AUTOUPDATE", "MODELS_FETCH", "LSP_DOWNLOAD", "DEFAULT_PLUGINS")
    env = {
        "claude": {"ANTHROPIC_BASE_URL": url, "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1"},
        "codex": {},
        "gemini": {"GOOGLE_GEMINI_BASE_URL": url},
        "opencode": {f"OPENCODE_DISABLE_{switch}": "1" for switch in quiet},
        "pi": {"PI_OFFLINE": "1"},
        "qwen": {"OPENAI_BASE_URL": f"{url}/v1"},
    }[name]
    key = {KEY_NAMES[name]: KEY}
    return {"id": name, "tool": name, "model": MODELS[name], "env": env | key, "endpoint": url}


def worker(name, home):
    """The catalog entry for the pinned CLI, with what makes it cheaper to start and end."""
    (compiled := home / "compiled").mkdir(exist_ok=True)  # or Node.js compiles a CLI again for every run
    env = {"NODE_COMPILE_CACHE": str(compiled), "NODE_OPTIONS": UNOPTIMISED}
    return {"name": name, "command": str(BIN / name), "env": env, "writable": [str(compiled)]}


def settings(name, url):
    """The owner's own settings for this CLI, by their path in the home."""
    quiet = {"privacy": {"usageStatisticsEnabled": False}, "general": {"enableAutoUpdate": False}}
    codex = f"""model_provider = "stub"
check_for_update_on_startup = false
analytics.enabled = false
features.plugins = false

[model_providers.stub]
name = "stub"
base_url = "{url}/v1"
env_key = "STUB_API_KEY"
wire_api = "responses"
"""
    opencode = {
        "npm": "@ai-sdk/openai-compatible",
        "options": {"baseURL": f"{url}/v1", "apiKey": "{env:STUB_API_KEY}"},
        "models": {"stub-model": {}},
    }
    pi = {
        "baseUrl": f"{url}/v1",
        "api": "openai-completions",
        "apiKey": "$STUB_API_KEY",
        "models": [{"id": "stub-model"}],
    }
    return {
        "claude": {},
        "codex": {".codex/config.toml": codex},
        "gemini": {".gemini/settings.json": {**quiet, "security": {"auth": {"selectedType": "gemini-api-key"}}}},
        "opencode": {".config/opencode/opencode.json": {"provider": {"stub": opencode}}},
        "pi": {".pi/agent/models.json": {"providers": {"stub": pi}}},
        "qwen": {".qwen/settings.json": {**quiet, "security": {"auth": {"selectedType": "openai"}}}},
    }[name]


def write_files(folder, files):
    for name, content in files.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content if isinstance(content, str) else json.dumps(content))


def configure(viva_home, home, **stubs):
    """Point the shipped engine of each named CLI at its stub. This replaces the owner's engines and workers."""
    assert BIN.is_dir(), "the agent CLIs are not installed: run `npm ci` in tests/clis"
    for name, stub in stubs.items():
        write_files(home, settings(name, stub.url))
    engines = [engine(name, stub.url) for name, stub in stubs.items()]
    workers = [worker(name, home) for name in stubs]
    write_files(viva_home / "config", {"engines.json": {"engines": engines}, "workers.json": {"workers": workers}})


def start(viva):
    """Start the daemon with the pinned CLIs on its PATH, and let them take as long to exit as the machine needs."""
    viva.env["PATH"] = f"{viva.bin}:{PATH}"
    viva.start().call("config.set", key="linger", value="5m")
    return viva
