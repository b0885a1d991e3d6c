"""The one AWS profile that an engine uses, as for Claude Code on Bedrock. The owner's other profiles stay hidden.

For Claude Code on Bedrock, set `CLAUDE_CODE_USE_BEDROCK` and `AWS_PROFILE` in the engine's `env` or in Claude's
settings. The run reaches Bedrock in the profile's region or `AWS_REGION`. It gets that profile, those that it assumes
its role from, and its SSO token, and can do all that they can. A `credential_process` runs confined, so it cannot open
your keyring.
"""

import configparser
import hashlib
import io
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from vivad.agents.workers.keys import expand
from vivad.model.errors import VivaError

_FILES = {"AWS_CONFIG_FILE": "config", "AWS_SHARED_CREDENTIALS_FILE": "credentials"}
_SECRETS = ("aws_secret_access_key", "aws_session_token")


class Profile(NamedTuple):
    texts: dict[str, str]  # by the variable that names each file
    sso_tokens: list[Path]
    secrets: list[str]


def chosen_profile(env: Mapping[str, str], environ: Mapping[str, str]) -> Profile | None:
    """`env` is what the engine and the CLI's settings set. The daemon's own variables only say where the files are."""
    name = env.get("AWS_PROFILE") or ("default" if env.get("CLAUDE_CODE_USE_BEDROCK") in ("1", "true") else None)
    if not name:
        return None
    places = {**environ, **env}
    config, logins = (_read(expand(places.get(key) or f"~/.aws/{file}", environ)) for key, file in _FILES.items())
    names, sections, sessions = [name], [], []
    for each in names:  # it grows, where a role is assumed from another profile
        for section in (f"profile {each}", each):
            values = config[section] if config.has_section(section) else {}
            sections += [section, f"sso-session {values.get('sso_session')}"]
            sessions += [session for key in ("sso_session", "sso_start_url") if (session := values.get(key))][:1]
            source = values.get("source_profile") or logins.get(each, "source_profile", fallback=None)
            names += [source] if source and source not in names else []
    kept = [_only(config, sections), _only(logins, names)]
    digests = (hashlib.sha1(session.encode(), usedforsecurity=False).hexdigest() for session in sessions)
    return Profile(
        {key: _text(file) for key, file in zip(_FILES, kept, strict=True)},
        [expand(f"~/.aws/sso/cache/{digest}.json", environ) for digest in digests],
        [file[section][key] for file in kept for section in file for key in _SECRETS if file[section].get(key)],
    )


def _read(path: Path) -> configparser.RawConfigParser:
    file = configparser.RawConfigParser(strict=False)
    try:
        file.read(path, "utf-8-sig")
    except (configparser.Error, UnicodeError):  # whose message would quote a key
        raise VivaError("INVALID", f"{path} cannot be read as AWS settings", "Try `aws configure list`.") from None
    return file


def _only(file: configparser.RawConfigParser, sections: list[str]) -> configparser.RawConfigParser:
    for section in set(file.sections()) - set(sections):
        file.remove_section(section)
    return file


def _text(file: configparser.RawConfigParser) -> str:
    text = io.StringIO()
    file.write(text)
    return text.getvalue()
