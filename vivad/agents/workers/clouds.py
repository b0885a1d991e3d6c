"""Bedrock and Vertex, whose hosts depend on the region."""

import re
from collections.abc import Mapping

from vivad.agents.workers.aws import chosen_profile

_VERTEX = ("CLAUDE_CODE_USE_VERTEX", "GOOGLE_GENAI_USE_VERTEXAI", "GOOGLE_CLOUD_LOCATION")
_VERTEX_REGION = re.compile(r"CLOUD_ML_REGION|GOOGLE_CLOUD_LOCATION|VERTEX_REGION_\w+")


def cloud_regions(env: Mapping[str, str], environ: Mapping[str, str]) -> list[tuple[str, str]]:
    """Groups of config/hosts.json, each with a region. `env` is what the engine and the CLI's settings set."""
    found = []
    if profile := chosen_profile(env, environ):
        regions = [value for name, value in env.items() if re.fullmatch(r"(\w+_)?AWS_(DEFAULT_)?REGION", name)]
        regions += re.findall(r"(?m)^(?:sso_)?region = (\S+)", "".join(profile.texts.values()))
        found += [("bedrock", region) for region in (*regions, "us-east-1")]
    if any(env.get(name, "") not in ("", "0", "false") for name in _VERTEX):
        regions = [value for name, value in env.items() if _VERTEX_REGION.fullmatch(name)]
        found += [("vertex", region) for region in (*regions, "us-east5")]
    return found
