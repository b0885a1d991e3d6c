"""The services that `engine add` knows, and the engine that each makes."""

import re
from collections.abc import Mapping
from typing import Any

import msgspec

from vivad.agents.catalog.records import Provider, Secret
from vivad.model.errors import VivaError


def entry_for(
    provider: Provider, name: str, model: str | None, url: str | None, region: str | None, key: Secret | None
) -> dict[str, Any]:
    """All is written out, so that a later change to the provider cannot send the key elsewhere."""
    given = {"url": (url or provider.url or "").rstrip("/"), "model": model or provider.model}
    given["region"] = region or provider.region
    if provider.tool in ("claude", "gemini"):  # they add the version themselves
        given["url"] = re.sub(r"/v1(beta)?\Z", "", given["url"] or "")
    for word in provider.needs:
        if not given[word]:
            raise VivaError("INVALID", f"provider {provider.id} needs --{word}", "Give it, and run this again.")
    if url and "{url}" not in repr([provider.env, provider.args]):
        raise VivaError("INVALID", f"provider {provider.id} takes no --url", "Leave it out, or choose a relay.")
    if url and re.search(r"://[^/]*@|[?#]", url):  # an address is shown and stored openly
        raise VivaError("INVALID", "--url holds a login or a query", "Give the address alone, and the key when asked.")
    fields = {
        "id": name,
        "tool": provider.tool,
        "model": given["model"],
        "args": [_filled(arg, given) for arg in provider.args],
        "env": {variable: filled for variable, text in provider.env.items() if (filled := _filled(text, given))},
        "secrets": key and {provider.key_variable: {"file": key.file} if key.file else {"env": key.env}},
        "prices": msgspec.to_builtins(provider.prices),
        "endpoint": given["url"],
    }
    return {field: value for field, value in fields.items() if value}


def provider_at(url: str, providers: Mapping[str, Provider]) -> Provider | None:
    return next((each for each in providers.values() if each.url and f"{url}/".startswith(f"{each.url}/")), None)


def _filled(text: str, given: Mapping[str, str | None]) -> str:
    """Empty if it needs a word that was not given."""
    words = [word for word in given if f"{{{word}}}" in text]
    return re.sub(r"\{(url|model|region)\}", lambda m: given[m[1]] or "", text) if all(map(given.get, words)) else ""
