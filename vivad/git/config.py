"""The owner's git settings as they apply to a repository, read again only when one of their files changes."""

import os
import pwd
import re
import shlex
from pathlib import Path

import msgspec

from vivad.git.layout import common_dir
from vivad.git.process import run_git

_GIT_CRYPT = re.compile(r'("(/[^"$`]*/)?git-crypt"|(/[\w./-]*/)?git-crypt) (clean|smudge)( --key-name=[\w-]+)?')
_STANDARD_LFS = {"git-lfs clean -- %f", "git-lfs smudge -- %f", "git-lfs filter-process"}
_STANDARD_LFS |= {"git-lfs smudge --skip -- %f", "git-lfs filter-process --skip"}
# Those of githooks(5) that the daemon's own commands can set off.
_EVENTS = (
    *("reference-transaction", "post-index-change", "post-checkout", "pre-merge-commit", "post-merge", "pre-push"),
    *("pre-commit", "prepare-commit-msg", "commit-msg", "post-commit", "pre-rebase", "post-rewrite", "pre-auto-gc"),
)


class ConfigValue(msgspec.Struct, frozen=True):
    scope: str
    file: Path
    key: str
    value: str

    @property
    def section(self) -> str:
        return self.key.partition(".")[0]

    @property
    def name(self) -> str:
        return self.key.rpartition(".")[2]

    @property
    def subsection(self) -> str:
        return self.key.partition(".")[2].rpartition(".")[0]

    @property
    def shared(self) -> bool:
        """Whether it holds for all the owner's repositories."""
        return self.scope not in ("local", "worktree")

    @property
    def included(self) -> Path | None:
        if self.section in ("include", "includeif") and self.name == "path":
            return self.file.parent / os.path.expanduser(self.value)
        return None


class Config(msgspec.Struct, frozen=True, eq=False):
    """One reading of the settings. It is equal only to itself, which makes it a cheap key."""

    entries: tuple[ConfigValue, ...]

    def get(self, key: str) -> str | None:
        return next((entry.value for entry in reversed(self.entries) if entry.key == key), None)

    @property
    def remotes(self) -> list[str]:
        return [entry.subsection for entry in self.entries if entry.section == "remote" and entry.name == "url"]

    def identity(self) -> dict[str, str]:
        """The owner's name and address as settings, from the account where git has none."""
        login, name = _account()
        return {
            "user.name": os.environ.get("GIT_AUTHOR_NAME") or self.get("user.name") or name,
            "user.email": os.environ.get("GIT_AUTHOR_EMAIL")
            or self.get("user.email")
            or os.environ.get("EMAIL")
            or f"{login}@localhost",
        }

    def own_filters(self) -> set[str]:
        """Filters but plain Git LFS and git-crypt. They run in the worktree, so they may run what an agent wrote."""
        return {
            entry.subsection
            for entry in self.entries
            if entry.section == "filter"
            and entry.name in ("clean", "smudge", "process")
            and not (entry.subsection == "lfs" and entry.value in _STANDARD_LFS)
            and not _GIT_CRYPT.fullmatch(entry.value)
        }

    def git_crypt(self) -> dict[str, str]:
        """git-crypt looks for its key in a worktree's own git folder, and `unlock` puts it in the repository's."""
        return {
            entry.key: f"GIT_DIR={shlex.quote(str(entry.file.parent))} {entry.value}"
            for entry in self.entries
            if entry.section == "filter" and entry.scope == "local" and _GIT_CRYPT.fullmatch(entry.value)
        }

    def hook_commands(self, event: str | None = None) -> list[str]:
        """The hooks that are set as `hook.NAME.command`, which git runs from 2.54 on."""
        events: dict[str, list[str]] = {}
        for entry in self.entries:
            if entry.section == "hook" and entry.name == "event":
                events[entry.subsection] = [*events.get(entry.subsection, []), entry.value] if entry.value else []
        return [
            self.get(f"hook.{name}.command") or ""
            for name, its_events in events.items()
            if (event in its_events if event else its_events)
            and (self.get(f"hook.{name}.enabled") or "true").lower() not in ("false", "no", "off", "0")
        ]

    def without_hooks(self) -> dict[str, str]:
        """Git 2.54 turns a hook off only by its name. Later ones also do by event, which covers submodules too."""
        names = {entry.subsection for entry in self.entries if entry.section == "hook" and entry.name == "event"}
        return {"core.hooksPath": os.devnull} | {f"hook.{name}.enabled": "false" for name in (*_EVENTS, *names)}

    def without_filters(self) -> dict[str, str]:
        off = {"clean": "", "smudge": "", "process": "", "required": "false"}
        own = {f"filter.{name}.{key}": value for name in self.own_filters() for key, value in off.items()}
        return self.git_crypt() | own


_Stamps = dict[Path, tuple[int, int, int] | None]
_known: dict[Path | None, tuple[_Stamps, Config]] = {}


def user_folder() -> Path:
    return Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config") / "git"


def user_files() -> list[Path]:
    named = [Path(os.environ[name]) for name in ("GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM") if os.environ.get(name)]
    return [Path.home() / ".gitconfig", user_folder() / "config", *named]


async def read_config(repository: Path | None) -> Config:
    """For None, the settings that hold outside any repository."""
    stamps, config = _known.get(repository, ({}, None))
    if config and all(_stamp(file) == stamp for file, stamp in stamps.items()):
        return config
    # Stamped before the read, so that an edit during it is noticed next time.
    own = [common_dir(repository) / "config"] if repository else []
    before = {file: _stamp(file) for file in (*stamps, *user_files(), *own)}
    listing = await run_git(repository, "config", "--list", "-z", "--show-scope", "--show-origin")
    fields = os.fsdecode(listing.stdout).split("\0")
    entries = []
    for scope, origin, setting in zip(fields[0::3], fields[1::3], fields[2::3], strict=False):
        key, has_value, value = setting.partition("\n")
        if origin.startswith("file:"):
            file = Path(repository or "/", origin.removeprefix("file:"))
            entries.append(ConfigValue(scope, file, key, value if has_value else "true"))
    files = {entry.included or entry.file for entry in entries} | {entry.file for entry in entries}
    config = Config(tuple(entries))
    _known[repository] = ({file: _stamp(file) for file in files} | before, config)
    return config


def _stamp(file: Path) -> tuple[int, int, int] | None:
    try:
        status = os.stat(file)
    except OSError:
        return None
    return status.st_ino, status.st_mtime_ns, status.st_size


def _account() -> tuple[str, str]:
    try:
        account = pwd.getpwuid(os.getuid())
    except KeyError:  # a container's user may have no entry
        return "viva", "Viva"
    return account.pw_name, account.pw_gecos.partition(",")[0] or account.pw_name
