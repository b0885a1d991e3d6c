"""The parts of a worker that tell how its CLI is set up for a run."""

from collections.abc import Mapping
from typing import Any

from vivad.agents.catalog.fields import CatalogRecord, FullPath, InnerPath, Name, Text, Variable, Word


class Switch(CatalogRecord, frozen=True):
    """What turns one behaviour of a CLI on."""

    args: list[Text] = []  #: More arguments.
    env: dict[Variable, Text] = {}  #: More variables.
    settings: dict[InnerPath, dict[str, Any]] = {}  #: Merged into the settings files of these names.


class SettingsFile(CatalogRecord, frozen=True):
    """A JSON or TOML file that each run gets afresh, made from yours at launch. A broken one fails the dispatch.

    Keys are dotted paths. The shipped workers keep your deny rules, your providers and the files that those name. They
    leave out model fallback, the CLI's own sandbox, and the automatic memory of Claude Code and Qwen Code.
    """

    name: InnerPath  #: Its path in the folder.
    sources: list[Word] | None = None  #: What it is made from, if not your file of that name.
    only: list[str] | None = None  #: Keep only these keys.
    drop: list[str] = []  #: Leave these out.
    personal: list[str] = []  #: Keep these only for a `personal` engine.
    values: dict[str, Any] = {}  #: Set these.


class Login(CatalogRecord, frozen=True):
    """The login that you and all runs share, since a refresh token works only once.

    Runs get a folder with nothing but the login and its locks, because your own also holds hooks. While a run lives,
    the daemon carries each change to the other side at once, entry by entry. Where both changed an entry, yours wins. A
    refresh made while the daemon is down crosses when it is back; until then the other side has a spent token. If you
    log out while no run lives, the old token stays in `logins/` until that CLI next runs.
    """

    files: list[InnerPath]  #: The files that hold it.
    variable: Variable | None = None  #: A variable that names their folder.
    locks: list[InnerPath] = []  #: The locks that the CLI takes to refresh.
    hard_link: bool = False  #: The runs' file is a hard link to yours, and not a second file kept in step.
    #: Only changes to existing OAuth entries cross to you. A run could otherwise plant a `!command` key (pi) or a
    #: `wellknown` settings URL (opencode), which your own CLI would act on unconfined.
    oauth_only: bool = False
    keychain: str | None = None  #: Its item in the macOS Keychain.
    expiry: str | None = None  #: The key of a JWT. Once that has expired, one run refreshes it before the others start.


class Folder(CatalogRecord, frozen=True):
    """One of a CLI's own folders. Each run gets a fresh one, deleted afterwards, and yours is hidden from it."""

    variable: Variable  #: The variable that moves it. A run's is under `{home}/VARIABLE`.
    default: FullPath  #: Where yours is without that variable.
    name: InnerPath | None = None  #: Its path below either.
    neighbours: bool = False  #: Also link what lies beside it, for a shared variable such as `XDG_CONFIG_HOME`.
    writable: bool = True  #: `false` keeps opencode from downloading packages into it at every start.
    #: Patterns for your files that every run gets as of launch, such as `CLAUDE.md`, with the files that they import by
    #: `@path`.
    keep: list[InnerPath] = []
    personal: list[InnerPath] = []  #: Those that a `personal` engine gets too.
    interactive: list[InnerPath] = []  #: Those that a run in a terminal gets too, such as your commands and skills.
    #: Subfolders kept for the member, such as sessions. Its runs without the sandbox use them too.
    lasting: list[InnerPath] = []
    lasting_files: list[Name] = []  #: Files kept likewise.
    skills: InnerPath | None = None  #: The subfolder where the CLI looks for skills.
    settings: list[SettingsFile] = []  #: Its settings files.
    texts: dict[InnerPath, str] = {}  #: Files with fixed content.
    login: Login | None = None  #: Its login.


class RepositoryFiles(CatalogRecord, frozen=True):
    """A repository's files from which the CLI would take another address for your key or login.

    They are read at each launch, from where the run works up to the repository's top. If one names an address that
    neither the engine nor your CLI's settings do, the run is refused. To allow it, add it to the engine's `hosts`.
    """

    settings: list[InnerPath] = []  #: Its JSON files.
    dotenv: list[InnerPath] = []  #: Its `.env` files. Your own value is set over theirs, where that can be done.
    variables: list[Variable] = []  #: The addresses that it reads from those.
    empty_holds: bool = False  #: An empty variable wins over those files too.


class Identity(CatalogRecord, frozen=True):
    """Where a CLI keeps its address, credential and model: in variables, and under dotted keys of its settings."""

    address: list[Word] = []  #: Variables that name its service.
    keys: list[Word] = []  #: Variables that hold a credential.
    headers: list[Word] = []  #: Variables for headers, which may hold a key.
    models: list[Word] = []  #: Variables that choose models. The first names the model itself.
    address_settings: list[str] = []  #: Keys that name its service.
    key_settings: list[str] = []  #: Keys that hold a credential.
    model_settings: list[str] = []  #: Keys that choose models.
    settings: list[str] = []  #: Keys that stay with your own identity.
    files: list[InnerPath] = []  #: Files that do.
    pin: Switch | None = None  #: A switch whose file wins over a repository's settings.
    repository: RepositoryFiles | None = None  #: What is guarded against where no `pin` applies.
    #: In place of all the above: the table in which it keeps providers side by side. Only the one that the engine sets
    #: up is left out of your settings, unless its entry names the engine's variable.
    providers: str | None = None
    aliases: dict[str, Variable] = {}  #: For prices: the variable that gives each alias its model.
    default_model: Text | None = None  #: For prices: its model when none is named.
    own_models: str | None = None  #: For prices: a pattern for the models that it prices rightly itself.

    def address_in(self, env: Mapping[str, str]) -> str | None:
        """A URL, or the name of the variable that switches a cloud on."""
        on = (name for name in self.address if env.get(name, "").lower() not in ("", "0", "false"))
        return next((env[name] if "://" in env[name] else name for name in on), None)
