"""A program: given texts, it answers which of them hold a secret, and of what kind. It asks no server.

It takes those rules of detect-secrets that know a key by its shape. The ones that guess from entropy or a variable's
name would hold honest work, and an allowlist comment counts for nothing, since an agent can write one.
"""

import json
import re
import sys
from collections.abc import Iterator
from importlib import import_module
from itertools import pairwise

from vivad.model.redaction import key_like

_PLUGINS = {
    "aws": "AWSKeyDetector",
    "azure_storage_key": "AzureStorageKeyDetector",
    "discord": "DiscordBotTokenDetector",
    "github_token": "GitHubTokenDetector",
    "gitlab_token": "GitLabTokenDetector",
    "mailchimp": "MailchimpDetector",
    "npm": "NpmDetector",
    "openai": "OpenAIDetector",
    "pypi_token": "PypiTokenDetector",
    "sendgrid": "SendGridDetector",
    "slack": "SlackDetector",
    "square_oauth": "SquareOAuthDetector",
    "stripe": "StripeDetector",
    "telegram_token": "TelegramBotTokenDetector",
}
_RULES: list[tuple[str, re.Pattern[str]]] = [
    (plugin.secret_type, rule)
    for plugin in (getattr(import_module(f"detect_secrets.plugins.{file}"), name) for file, name in _PLUGINS.items())
    for rule in plugin.denylist
]
# Its rule for these takes the heading alone, which any parser of keys has too.
_PRIVATE_KEY = re.compile(r"(?s)(BEGIN [A-Z0-9 ]{0,20}PRIVATE KEY|PuTTY-User-Key-File-\d).{0,250}?[A-Za-z0-9+/]{40}")
# Of the keys that Viva masks in output, those that detect-secrets has no rule for.
_NEWER = {"sk-": "API Key", "github_pat_": "GitHub Token", "AIza": "Google API Key", "npm_": "NPM tokens"}
_NEWER |= {"hf_": "Hugging Face Token", "gsk_": "Groq Key", "xai-": "xAI Key", "gh": "GitHub Token"}
_SHORTEST_NEWER = 32
_MADE_UP = re.compile(r"(?i)example|dummy|fake|test|sample|your|secret|placeholder|redacted|xxxx|0000|12345|abcde")


def kind_of_secret(text: str, sample: bool) -> str | None:
    """In a `sample`, such as a test or a document, a key that looks made up is none. Nor is a private key."""
    if not sample and _PRIVATE_KEY.search(text):
        return "Private Key"
    real = (kind for kind, key in _keys(text) if "EXAMPLE" not in key and not (sample and _is_made_up(key)))
    return next(real, None)


def _keys(text: str) -> Iterator[tuple[str, str]]:
    for kind, rule in _RULES:
        for match in rule.finditer(text):
            if not _is_inside_word(text, *match.span()):
                yield kind, re.split("[\"']", match[0].rstrip("\"'"))[-1]  # without the name that a rule may need
    for start, end in key_like(text):
        kind = next((kind for prefix, kind in _NEWER.items() if text.startswith(prefix, start)), "")
        if kind and end - start >= _SHORTEST_NEWER and not _is_inside_word(text, start, end):
            yield kind, text[start:end]


def _is_inside_word(text: str, start: int, end: int) -> bool:
    """Base64 has every short prefix somewhere. The `n` of a written line break is no part of a word."""
    before = text[max(start - 2, 0) : start]
    if before in ("\\n", "\\t") or not text[start].isalnum():
        return False
    return before[-1:].isalnum() or before[-1:] == "+" or (end - start <= 20 and text[end : end + 1].isalnum())


def _is_made_up(key: str) -> bool:
    in_order = sum(0 <= ord(second) - ord(first) <= 1 for first, second in pairwise(key))
    return bool(_MADE_UP.search(key)) or in_order > len(key) / 2 or len(set(key[-16:])) < 6


if __name__ == "__main__":
    kinds = (kind_of_secret(text, sample) for text, sample in json.load(sys.stdin.buffer))
    json.dump([(index, kind) for index, kind in enumerate(kinds) if kind], sys.stdout)
