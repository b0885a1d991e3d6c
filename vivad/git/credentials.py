"""Telling the owner's git settings that a run may have from those that hold or lead to a login."""

import os
import re
from pathlib import Path

from vivad.git.config import Config, ConfigValue
from vivad.system.settings_files import is_secret_line

# A password, or a user name so long that it is a token. `https://ann@host` is no secret.
_LOGIN_IN_URL = r"https?://(?:[^/@\s]*:[^/@\s]+|[^/@\s]{20,})@"
_SECRET_NAME = r"extraheader|token|secret|password|passwd|smtppass|apikey"
# Other sections belong to tools that may keep anything there.
_ORDINARY_SECTIONS = {
    *("advice", "alias", "am", "apply", "author", "blame", "branch", "checkout", "clean", "color", "commit"),
    *("committer", "core", "diff", "feature", "fetch", "filter", "grep", "http", "i18n", "index", "init", "lfs", "log"),
    "hook",
    *("merge", "protocol", "pull", "push", "rebase", "remote", "safe", "status", "submodule", "tag", "url", "user"),
}
_NEEDS_THE_OWNER = {"askpass", "sshcommand", "cookiefile", "sslcert", "sslkey", "gpgsign", "signingkey", "template"}
_NEEDS_THE_OWNER |= {"forcesignannotated", "fsmonitor", "editor", "pager"}


def is_secret(entry: ConfigValue) -> bool:
    if entry.name == "proxy":  # without it a run has no network
        return False
    return bool(
        re.search(_LOGIN_IN_URL, f"{entry.key} {entry.value}")
        or (re.search(_SECRET_NAME, entry.name) and entry.value not in ("", "true", "false"))
        or (entry.section == "alias" and is_secret_line(entry.value))
        or (entry.section == "credential" and "password=" in entry.value)
    )


def is_ordinary(entry: ConfigValue) -> bool:
    return entry.section in _ORDINARY_SECTIONS and entry.name not in _NEEDS_THE_OWNER and not is_secret(entry)


def holds_secret(file: Path) -> bool:
    """For a config file that git has not listed for us, such as a submodule's."""
    text = os.fsdecode(file.read_bytes())
    return bool(re.search(rf"{_LOGIN_IN_URL}|(?:{_SECRET_NAME})\s*=", text, re.IGNORECASE))


def credential_files(config: Config) -> list[Path]:
    """Files that the settings name as holding a login."""
    names = []
    for entry in config.entries:
        if entry.section == "http" and entry.name in ("cookiefile", "sslkey"):
            names.append(entry.value)
        elif entry.section == "credential" and (
            option := re.search(r"""--(?:file|socket)[= ]+(?:"([^"]+)"|'([^']+)'|(\S+))""", entry.value)
        ):
            names.append(next(filter(None, option.groups())))
    return [Path(os.path.expanduser(os.path.expandvars(name))) for name in names]
