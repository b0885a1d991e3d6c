"""The entries of the catalogs. Their docstrings and `#:` comments make docs/reference/catalogs.md."""

import hashlib
import re
from collections.abc import Mapping
from typing import Annotated, Literal, TypeVar

from msgspec import Meta, Struct

from vivad.agents.catalog.cli_setup import Folder, Identity, Switch
from vivad.agents.catalog.fields import CatalogRecord, FullPath, InnerPath, Name, Text, Url, Usd, Variable, Word
from vivad.model.errors import VivaError
from vivad.model.team import Mode

# Any of these may send a CLI somewhere other than its maker's service.
REDIRECTS = re.compile(r"base_?url|provider|proxy|bedrock|vertex|foundry|--oss|--profile", re.IGNORECASE)
_SELECTS_LOGIN = re.compile(r"KEY$|TOKEN$|URL$|HOME$|DIR$|PROFILE$|PROJECT$|CONFIG|_USE_")


class Role(CatalogRecord, frozen=True):
    """What a member is for."""

    id: Name  #: What `member add --role` takes.
    title: str  #: Its name in a brief.
    purpose: str  #: A sentence for the brief.
    allowed_modes: Annotated[list[Mode], Meta(min_length=1)]  #: The modes that its members may run in.
    default_mode: Mode  #: The mode of a run that names none.
    reviews: bool = False  #: Its read-only runs on a task's work are reviews, which must come to a conclusion.

    def __post_init__(self) -> None:
        if self.default_mode not in self.allowed_modes:
            raise ValueError(f"`default_mode` is {self.default_mode}, which is not among `allowed_modes`")


class Prices(CatalogRecord, frozen=True):
    """USD per million tokens."""

    input: Usd  #: Fresh input.
    output: Usd  #: Output, with reasoning.
    cache_read: Usd = 0  #: Input read from the cache.
    cache_write: Usd = 0  #: Input written to the cache.


class Secret(CatalogRecord, frozen=True):
    """Where a key comes from. Give one of the two."""

    env: Variable | None = None  #: A variable of the daemon.
    file: FullPath | None = None  #: A file that holds it.

    def __post_init__(self) -> None:
        if (self.env is None) == (self.file is None):
            raise ValueError("a secret takes either `env` or `file`")


class Engine(CatalogRecord, frozen=True):
    """A model and an account, served by a worker.

    An engine with neither an address nor a key is your CLI as you have set it up, and follows a switch of provider
    there. With either it is an identity of its own: it gets no address, credential, login or `.env` from your CLI, and
    no choice of model unless the address is the same.

    An address alone gets no credential, unless it is the one in your CLI's settings or `login` is set. A key alone goes
    to the CLI's maker. It is refused if your settings name another address and no key, since either could be meant.
    """

    id: Name  #: What `member add --engine` takes.
    tool: Name  #: The worker's name.
    #: With no flag for it, here or in the worker, it is only a label. An ACP agent is asked for it through the
    #: protocol, if it offers a choice.
    model: Text | None = None
    model_flag: Text | None = None  #: The flag for the model, if not the worker's.
    args: list[Text] = []  #: More arguments. A file that one names by its full path is readable in the run.
    #: More variables, added to those of a shipped entry. Like `args` they are passed as written, so `${NAME}` is
    #: refused: use `secrets`. Setting the CLI's folder variable picks another login.
    env: dict[Variable, Text] = {}
    #: Variables that hold keys. A missing one fails the dispatch. A key in the daemon's environment reaches a CLI only
    #: this way, while one that you saved in the CLI's own settings counts as its login.
    secrets: dict[Variable, Secret] = {}
    #: Engines of one account are held together by a usage limit. By default those with the same tool, provider, keys
    #: and address share one.
    account: Word | None = None
    #: They come before any other source of cost. A worker without a `reader` can only be free, with prices of 0.
    prices: Prices | None = None
    #: Also load your own MCP servers, plugins, hooks, commands and skills, those in `~/.agents` included. What they
    #: start from elsewhere in your home needs `--allow-read`.
    personal: bool = False
    #: The URL that must be reachable before a run starts, where Viva cannot tell it from the settings. A worker without
    #: an `endpoint` of its own has no built-in address to test.
    endpoint: Url | None = None
    #: Further hosts that its runs may reach: a gateway, or `api.github.com` to renew a GitHub Copilot login.
    hosts: list[Word] = []
    login: bool = False  #: Send your CLI's login to this engine's address, as for a proxy before your subscription.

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
    """What `engine add` makes an engine of. The shipped ones are tested against stand-ins, not the services."""

    id: Name  #: What `engine add --provider` takes.
    tool: Name  #: The worker that talks to it.
    title: str = ""  #: A label for people.
    url: Url | None = None  #: Its address, unless `--url` is given.
    model: Text | None = None  #: The model, unless `--model` is given.
    region: Name | None = None  #: The region, unless `--region` is given.
    needs: list[Literal["url", "model", "region"]] = []  #: What must be given.
    key_variable: Variable | None = None  #: The variable that takes the key. Without one, no key is asked for.
    args: list[Text] = []  #: The engine's. They may hold `{url}`, `{model}` and `{region}`.
    env: dict[Variable, Text] = {}  #: Likewise.
    prices: Prices | None = None  #: The engine's.


class Worker(CatalogRecord, frozen=True):
    """An agent CLI. A new one needs only a name and a command, and reads its brief on stdin.

    Arguments, variables and settings may hold `{cwd}`, `{prompt_file}`, `{session}`, `{home}` (this run's CLI folders),
    `{state}` (the member's lasting folders), `{mcp_command}` and `{mcp_args}`.
    """

    name: Name  #: What an engine's `tool` names.
    #: A name on the daemon's `PATH`, or a full path. It may be a symlink, an interpreter with a script among its
    #: `args`, or a shell wrapper. A run is shown that script, and the programs and `bin` folders that the wrapper names
    #: by full path or from `$HOME`, wherever they lie.
    command: Word
    args: list[Text] = []  #: What starts it headless.
    capabilities: list[str] = []  #: Labels for people.
    notes: list[str] = []  #: What its users should know.
    probe: list[Text] | None = None  #: Arguments that print its version, in a run's environment.
    #: Whose [stream](outcomes.md#what-each-cli-reports) it prints, or `acp` for any agent that speaks the Agent Client
    #: Protocol. Without one, the exit code and the check decide, and the summary is the end of its output.
    reader: Name | None = None
    #: ACP: a turn that reports no tokens has failed, and its last message is the error.
    errors_as_answers: bool = False
    failed_answers: list[Word] = []  #: ACP: a turn has failed if a line of its last message starts with one of these.
    #: ACP: a pattern for a JSON Lines file. The turn has failed if its last record of the type `turn.ended` has an
    #: `error.message`.
    error_log: Word | None = None
    prompt: Literal["brief", "text"] = "brief"  #: Whether it gets the brief, or the task's bare text.
    stdin: bool = True  #: Whether that comes on stdin.
    model_flag: Text | None = None  #: The flag for a model.
    cost_flag: Word | None = None  #: The flag for a limit in USD.
    env: dict[Variable, Text] = {}  #: Variables for every run.
    write: Switch = Switch()  #: For write mode.
    #: For read-only mode in the sandbox. The sandbox refuses the writes, so the shipped CLIs run with their prompts off
    #: in both modes.
    read_only: Switch = Switch()
    #: More for a confined read-only run, each for when a folder of that name is where it works.
    read_only_with: dict[InnerPath, Switch] = {}
    #: For read-only mode without the sandbox. If there is none, such a run is refused.
    unconfined_read_only: Switch | None = None
    impersonal: Switch = Switch()  #: For an engine that is not `personal`.
    mcp: Switch | None = None  #: Adds Viva's MCP server.
    #: By variable, for when the engine gives that key. Settings may hold `{key_end}`, its last 20 characters.
    keyed: dict[Variable, Switch] = {}
    resume: list[Text] | None = None  #: Arguments, put last, that resume a session.
    #: Variables for that. Codex rebuilds its index by them, as it holds an earlier run's paths.
    resume_env: dict[Variable, Text] = {}
    kill_at_once: bool = False  #: Stop it with KILL alone. On TERM, Gemini CLI erases the whole turn from its session.
    interactive: list[Text] | None = None  #: Arguments in place of `args`, for a terminal.
    endpoint: Url | None = None  #: Its service's URL. It is ignored if settings may point elsewhere.
    endpoint_variable: Variable | None = None  #: The variable that replaces that URL.
    #: The variables that may hold an API key. A run gets a stand-in and a local address at `endpoint_variable`, where
    #: the proxy adds the key.
    key_variables: list[Variable] = []
    identity: Identity | None = None  #: Where it keeps its own address, key and model.
    services: list[Name] = []  #: The groups of [hosts](sandbox.md#hosts) that its runs may reach.
    folders: list[Folder] = []  #: Its own folders.
    #: Paths hidden from every run, even inside a folder that is shown. The last part may hold `*`.
    private: list[FullPath] = []
    readable: list[FullPath] = []  #: Paths of yours that its runs may read.
    writable: list[FullPath] = []  #: Paths of yours that its runs may write. Name none that holds hooks.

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
