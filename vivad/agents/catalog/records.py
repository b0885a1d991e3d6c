"""The entries of the catalogs. docs/catalogs.md describes each field."""

import hashlib
import re
from collections.abc import Mapping
from typing import Annotated, Any, Literal, TypeVar

from msgspec import Meta, Struct

from vivad.model.errors import VivaError
from vivad.model.team import Mode

IN_WORDS: dict[str, str] = {}  # what each pattern asks for


def _like(pattern: str, words: str) -> Meta:
    IN_WORDS[pattern] = words
    return Meta(pattern=pattern)


# A name may become a folder's name, and no argument or variable can hold a NUL.
Name = Annotated[str, _like(r"^\w[\w.:@+-]{0,63}\Z", "a name of letters, digits and `_.:@+-`, up to 64 characters")]
Text = Annotated[str, _like(r"^[^\x00]*\Z", "text without NUL")]
Word = Annotated[str, _like(r"^[^\x00]+\Z", "text that is not empty and has no NUL")]
Variable = Annotated[str, _like(r"^[A-Za-z_][A-Za-z0-9_]*\Z", "a variable's name")]
FullPath = Annotated[str, _like(r"^~?/[^\x00]*\Z", "a path that starts with / or ~/")]
InnerPath = Annotated[str, _like(r"^(?!/|[./]+\Z|.*(\.\.|\*\*))[^\x00]+\Z", "a path inside the folder, without **")]
Url = Annotated[str, _like(r"^https?://\S+\Z", "an http or https URL")]
Usd = Annotated[float, Meta(ge=0, le=1e9)]

# Any of these may send a CLI somewhere other than its maker's service.
REDIRECTS = re.compile(r"base_?url|provider|proxy|bedrock|vertex|foundry|--oss|--profile", re.IGNORECASE)
_SELECTS_LOGIN = re.compile(r"KEY$|TOKEN$|URL$|HOME$|DIR$|PROFILE$|PROJECT$|CONFIG|_USE_")


class CatalogRecord(Struct, frozen=True, forbid_unknown_fields=True):
    """A misspelt field is refused, since passing over it would quietly change what runs."""


class Role(CatalogRecord, frozen=True):
    id: Name
    title: str
    purpose: str
    allowed_modes: Annotated[list[Mode], Meta(min_length=1)]
    default_mode: Mode
    reviews: bool = False  # its read-only run on finished work is a review, and must come to a conclusion

    def __post_init__(self) -> None:
        if self.default_mode not in self.allowed_modes:
            raise ValueError(f"`default_mode` is {self.default_mode}, which is not among `allowed_modes`")


class Prices(CatalogRecord, frozen=True):
    """USD per million tokens."""

    input: Usd
    output: Usd
    cache_read: Usd = 0
    cache_write: Usd = 0


class Secret(CatalogRecord, frozen=True):
    """Where a key comes from: a variable of the daemon, or a file."""

    env: Variable | None = None
    file: FullPath | None = None

    def __post_init__(self) -> None:
        if (self.env is None) == (self.file is None):
            raise ValueError("a secret takes either `env` or `file`")


class Engine(CatalogRecord, frozen=True):
    id: Name
    tool: Name
    model: Text | None = None
    model_flag: Text | None = None
    args: list[Text] = []
    env: dict[Variable, Text] = {}
    secrets: dict[Variable, Secret] = {}
    account: Word | None = None
    prices: Prices | None = None
    personal: bool = False
    endpoint: Url | None = None
    hosts: list[Word] = []
    login: bool = False  # the owner's login may go to this engine's address

    @property
    def account_id(self) -> str:
        """The same for engines that spend one login, so that a usage limit holds them together and no others."""
        if self.account:
            return self.account
        provider = (self.model or "").rpartition("/")[0].partition("/")[0]
        name = f"{self.tool}/{provider}" if provider else self.tool
        own = {variable: value for variable, value in self.env.items() if _SELECTS_LOGIN.search(variable)}
        own |= {variable: repr(secret) for variable, secret in self.secrets.items()}
        if self.endpoint or any(map(REDIRECTS.search, self.args)):
            own["route"] = repr((self.endpoint, self.args))
        return f"{name}-{hashlib.sha256(repr(sorted(own.items())).encode()).hexdigest()[:6]}" if own else name


class Provider(CatalogRecord, frozen=True):
    """What `engine add` makes an engine of. `args` and `env` may hold {url}, {model} and {region}."""

    id: Name
    tool: Name
    title: str = ""
    url: Url | None = None
    model: Text | None = None
    region: Name | None = None
    needs: list[Literal["url", "model", "region"]] = []
    key_variable: Variable | None = None
    args: list[Text] = []
    env: dict[Variable, Text] = {}
    prices: Prices | None = None


class Switch(CatalogRecord, frozen=True):
    """What turns one behaviour of a CLI on. `settings` is merged into the files of those names."""

    args: list[Text] = []
    env: dict[Variable, Text] = {}
    settings: dict[InnerPath, dict[str, Any]] = {}


class SettingsFile(CatalogRecord, frozen=True):
    """A file that each run gets afresh, made from the owner's. Keys are dotted paths."""

    name: InnerPath
    sources: list[Word] | None = None
    only: list[str] | None = None
    drop: list[str] = []
    personal: list[str] = []
    values: dict[str, Any] = {}


class Login(CatalogRecord, frozen=True):
    files: list[InnerPath]
    variable: Variable | None = None
    locks: list[InnerPath] = []
    hard_link: bool = False
    oauth_only: bool = False
    keychain: str | None = None
    expiry: str | None = None


class Folder(CatalogRecord, frozen=True):
    """One of a CLI's own folders: `name` under `$variable`, or else under `default`."""

    variable: Variable
    default: FullPath
    name: InnerPath | None = None
    neighbours: bool = False
    writable: bool = True
    keep: list[InnerPath] = []
    personal: list[InnerPath] = []
    interactive: list[InnerPath] = []
    lasting: list[InnerPath] = []
    lasting_files: list[Name] = []
    skills: InnerPath | None = None
    settings: list[SettingsFile] = []
    texts: dict[InnerPath, str] = {}
    login: Login | None = None


class Identity(CatalogRecord, frozen=True):
    """Where a CLI keeps its address, credential and model: in variables, and under dotted keys of its settings."""

    address: list[Word] = []
    keys: list[Word] = []
    headers: list[Word] = []  # which may hold a key
    models: list[Word] = []  # the first names the model itself
    address_settings: list[str] = []
    key_settings: list[str] = []
    model_settings: list[str] = []
    settings: list[str] = []  # these, and the `files`, stay with the owner's identity
    files: list[InnerPath] = []
    pin: Switch | None = None
    providers: str | None = None  # in place of all the above: the table in which it keeps several side by side
    aliases: dict[str, Variable] = {}
    default_model: Text | None = None
    own_models: str | None = None  # a pattern for those that the CLI prices rightly

    def address_in(self, env: Mapping[str, str]) -> str | None:
        """A URL, or the name of the variable that switches a cloud on."""
        on = (name for name in self.address if env.get(name, "").lower() not in ("", "0", "false"))
        return next((env[name] if "://" in env[name] else name for name in on), None)


class Worker(CatalogRecord, frozen=True):
    name: Name
    command: Word
    args: list[Text] = []
    capabilities: list[str] = []
    probe: list[Text] | None = None
    reader: Name | None = None
    errors_as_answers: bool = False
    failed_answers: list[Word] = []
    error_log: Word | None = None
    prompt: Literal["brief", "text"] = "brief"
    stdin: bool = True
    model_flag: Text | None = None
    cost_flag: Word | None = None
    env: dict[Variable, Text] = {}
    write: Switch = Switch()
    read_only: Switch = Switch()
    read_only_with: dict[InnerPath, Switch] = {}
    unconfined_read_only: Switch | None = None
    impersonal: Switch = Switch()
    mcp: Switch | None = None
    keyed: dict[Variable, Switch] = {}
    resume: list[Text] | None = None
    resume_env: dict[Variable, Text] = {}
    kill_at_once: bool = False
    interactive: list[Text] | None = None
    endpoint: Url | None = None
    endpoint_variable: Variable | None = None
    key_variables: list[Variable] = []
    identity: Identity | None = None
    services: list[Name] = []
    folders: list[Folder] = []
    private: list[FullPath] = []
    readable: list[FullPath] = []
    writable: list[FullPath] = []

    @property
    def speaks_acp(self) -> bool:
        return self.reader == "acp"

    @property
    def resumes(self) -> bool:
        return self.resume is not None or self.speaks_acp


class Catalog(Struct, frozen=True):
    roles: dict[str, Role]
    engines: dict[str, Engine]
    workers: dict[str, Worker]
    providers: dict[str, Provider] = {}

    @property
    def runnable(self) -> dict[str, tuple[Worker, Engine]]:
        """By id, the engines whose tool the catalog has, each after that worker."""
        return {id: (self.workers[each.tool], each) for id, each in self.engines.items() if each.tool in self.workers}

    def role(self, id: str) -> Role:
        return _pick("role", self.roles, id)

    def engine(self, id: str) -> Engine:
        return _pick("engine", self.engines, id)

    def provider(self, id: str) -> Provider:
        return _pick("provider", self.providers, id)

    def worker(self, name: str) -> Worker:
        return _pick("worker", self.workers, name)


_T = TypeVar("_T")


def _pick(kind: str, entries: Mapping[str, _T], key: str) -> _T:
    if key not in entries:
        raise VivaError(
            "NOT_FOUND",
            f"there is no {kind} {key!r}; the catalog has {', '.join(entries)}",
            f"Choose one of those, or add it to config/{kind}s.json in Viva's home.",
        )
    return entries[key]
