"""Two providers for each CLI: the owner's, as a switching tool leaves it in the settings, and an engine's own."""

import json

from support import clis

OWNERS, LOGIN, SHELLS, ENGINES = (f"sk-{whose}-0123456789" for whose in ("owners", "login", "shells", "engines"))
VARIABLES = {
    "claude": ("ANTHROPIC_BASE_URL", "ANTHROPIC_API_KEY"),
    "codex": ("OPENAI_BASE_URL", "CODEX_API_KEY"),
    "gemini": ("GOOGLE_GEMINI_BASE_URL", "GEMINI_API_KEY"),
    "opencode": ("ANTHROPIC_BASE_URL", "ANTHROPIC_API_KEY"),
    "pi": ("ANTHROPIC_BASE_URL", "ANTHROPIC_API_KEY"),
    "qwen": ("OPENAI_BASE_URL", "OPENAI_API_KEY"),
}


def owners_settings(name, url, key=OWNERS):
    token = f'experimental_bearer_token = "{key}"' if key else ""
    claude = {"ANTHROPIC_BASE_URL": url, "ANTHROPIC_AUTH_TOKEN": key, "ANTHROPIC_MODEL": "owners-model"}
    dotenv = "{}={url}\r\n{}={key}\r\n".format(*VARIABLES[name], url=url, key=key)
    return {
        "claude": {".claude/settings.json": {"env": claude, **({"apiKeyHelper": f"echo {key}"} if key else {})}},
        "codex": {
            ".codex/config.toml": 'model_provider = "viva"\n'
            f'[model_providers.viva]\nname = "a"\nbase_url = "{url}"\n{token}'
        },
        "gemini": {".gemini/.env": dotenv},
        "opencode": {
            ".config/opencode/opencode.json": {"provider": {"anthropic": {"options": {"baseURL": url, "apiKey": key}}}}
        },
        "pi": {".pi/agent/models.json": {"providers": {"anthropic": {"baseUrl": url, "apiKey": key}}}},
        "qwen": {".qwen/settings.json": {"security": {"auth": {"baseUrl": url, "apiKey": key}}}, ".qwen/.env": dotenv},
    }[name]


def owners_login(name):
    entry = {"anthropic": {"type": "oauth", "access": LOGIN, "refresh": LOGIN, "expires": 2**42}}
    claude = {"accessToken": LOGIN, "refreshToken": LOGIN, "expiresAt": 2**42, "scopes": ["user:inference"]}
    return {
        "claude": {".claude/.credentials.json": {"claudeAiOauth": claude}, ".claude.json": {"primaryApiKey": LOGIN}},
        "codex": {".codex/auth.json": {"tokens": {"access_token": LOGIN}}},
        "gemini": {".gemini/oauth_creds.json": {"access_token": LOGIN}},
        "opencode": {".local/share/opencode/auth.json": entry},
        "pi": {".pi/agent/auth.json": entry},
        "qwen": {},
    }[name]


def own_engine(name, url=None, key=None):
    """Its fields, with an address, a key or both."""
    address, variable = VARIABLES[name]
    fields = {"env": {variable: key} if key else {}}
    if url and name == "codex":
        own = ("name=b", f"base_url={url}/v1", "env_key=CODEX_API_KEY")
        settings = ["model_provider=viva", *(f"model_providers.viva.{each}" for each in own)]
        fields["args"] = [word for each in settings for word in ("-c", each)]
    elif url and name == "opencode":
        provider = {"anthropic": {"options": {"baseURL": f"{url}/v1"}}}
        fields["env"]["OPENCODE_CONFIG_CONTENT"] = json.dumps({"provider": provider})
    elif url:
        fields["env"][address] = url
    return fields | {"model": "anthropic/claude-sonnet-4-5" if name in ("opencode", "pi") else clis.MODELS[name]}
