"""A service starts with a bare environment, so what it needs of the owner's shell is saved in a private file."""

import os
import time
from collections.abc import Mapping
from contextlib import suppress

from vivad.agents.catalog.records import Catalog
from vivad.git.git import INHERITED
from vivad.model.errors import VivaError
from vivad.model.home import Home
from vivad.sandbox.surroundings import NAMED
from vivad.system.environment import allowed
from vivad.system.private import read_private, write_private

_GITHUB = ("GH_", "GITHUB_TOKEN", "GITHUB_ENTERPRISE_TOKEN")
_OTHERS = ("EMAIL", "TMUX_TMPDIR", "SSH_AUTH_SOCK", "GNUPGHOME", "NETRC")
# These belong to one terminal or one login. The service manager has its own.
_OF_THE_SESSION = {"TERM", "COLORTERM", "NO_COLOR", "XDG_RUNTIME_DIR", "XAUTHORITY"}
_AGENT = "SSH_AUTH_SOCK"


def worth_saving(shell: Mapping[str, str], catalog: Catalog) -> dict[str, str]:
    """What runs inherit, what git and gh read, and what tells where the CLIs, toolchains and settings lie."""
    folders = [folder for worker in catalog.workers.values() for folder in worker.folders]
    names = {*allowed(shell), *NAMED, *_OTHERS, *(folder.variable for folder in folders)}
    names |= {folder.login.variable for folder in folders if folder.login and folder.login.variable}
    names |= {name for name in shell if name.startswith((*INHERITED, *_GITHUB))}
    kept = {name: shell[name] for name in sorted(names - _OF_THE_SESSION) if name in shell}
    return kept | keys_in(shell, catalog) | {"PATH": _lasting_path(shell.get("PATH", os.defpath))}


def keys_in(shell: Mapping[str, str], catalog: Catalog) -> dict[str, str]:
    """Only the keys that an engine names."""
    names = (secret.env for engine in catalog.engines.values() for secret in engine.secrets.values())
    return {name: shell[name] for name in names if name and name in shell}


def saved(home: Home) -> dict[str, str]:
    return read_private(home.environment, "Run `vivactl autostart enable` to write it anew.")


def save(home: Home, variables: Mapping[str, str]) -> bool:
    """Whether that changed anything."""
    with suppress(VivaError):  # a damaged file is replaced
        if variables == saved(home):
            return False
    write_private(home.environment, variables)
    return True


def adopt_saved(home: Home) -> None:
    """Into `os.environ`, before anything reads it."""
    variables = saved(home)
    if _AGENT in os.environ and not os.path.exists(variables.get(_AGENT, "")):  # that agent ended with its login
        variables.pop(_AGENT, None)
    os.environ.update(variables)
    time.tzset()


def drift(home: Home, shell: Mapping[str, str], catalog: Catalog) -> list[str]:
    """The variables that this shell has otherwise than the service."""
    then, now = saved(home), worth_saving(shell, catalog)
    return sorted(name for name in {*then, *now} - {_AGENT} if then.get(name) != now.get(name))


def _lasting_path(path: str) -> str:
    """fnm gives each shell a link of its own, which does not outlast a reboot."""
    folders = filter(os.path.isabs, path.split(os.pathsep))
    return os.pathsep.join(dict.fromkeys(os.path.realpath(f) if "fnm_multishells" in f else f for f in folders))
