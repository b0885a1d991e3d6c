"""Every setting that the owner has."""

import re
import unicodedata
from collections.abc import Callable
from dataclasses import dataclass
from datetime import time
from typing import Annotated, Any, Generic, Literal, TypeVar

import msgspec
from msgspec import Meta

from vivad.model.errors import VivaError
from vivad.model.hosts import hosts_of_setting
from vivad.model.hours import parse_hours
from vivad.model.keys import parse_keys
from vivad.model.language import Language
from vivad.model.memory import parse_size
from vivad.model.moments import parse_clock, parse_duration, positive_duration
from vivad.model.options import Count, Dollars, NetworkChoice
from vivad.model.zones import find_zone

T = TypeVar("T")
_WORDS = {"on": "true", "yes": "true", "off": "false", "no": "false"}
_FIGURE = re.compile(r"\$?[\d.]+")
_Most = Annotated[int, Meta(ge=1, le=2000)] | None
_Named = Annotated[str, Meta(max_length=2000)] | None


@dataclass(frozen=True)
class Setting(Generic[T]):
    key: str
    type: Any  # anything that msgspec can convert to; with `| None`, "none" unsets it
    default: T
    about: str
    check: Callable[[str], object] | None = None  # raises VivaError for bad text

    def parse(self, given: object) -> T:
        if isinstance(given, str):
            given = None if given.lower() in ("none", "null") else given
            given = _WORDS.get(str(given).lower(), given) if self.type is bool else given
        if isinstance(given, str) and _FIGURE.fullmatch(plain := unicodedata.normalize("NFKC", given)):
            given = plain.removeprefix("$") if self.type == Dollars | None else plain
        try:
            value: T = msgspec.convert(given, self.type, strict=False)
        except msgspec.ValidationError as error:
            raise VivaError("INVALID", f"{self.key} cannot be {given!r}: {error}", self.about) from None
        if self.check and isinstance(value, str):
            self.check(value)
        return value


def time_of_day(clock: str) -> time:
    try:
        return parse_clock(clock.strip().lower())
    except ValueError as error:
        raise VivaError("INVALID", f"{clock!r:.80} is not a time of day: {error}", "Write it as 07:30.") from None


def _local(parse: Callable[[str], object]) -> Callable[[str], object]:
    """A time of day means nothing unless the machine's zone is known."""
    return lambda text: (parse(text), find_zone())


#: A restart of the daemon does not put the deadline off.
CHECK_TIMEOUT = Setting("check_timeout", str, "30m", "How long a run's check may take.", positive_duration)
INTEGRATION = Setting("integration", bool, True, "Whether finished tasks are merged on trial and checked: on or off.")
FOLLOW_INTERVAL = Setting(
    "follow_interval", str, "1m", "How often a followed pull request is looked at.", positive_duration
)
MAX_RUNNING = Setting("max_running", Annotated[int, Meta(ge=1, le=2000)], 4, "How many runs go on at once, 1 to 2000.")
PAUSED = Setting("queue_paused", bool, False, "Whether the queue is paused; see `vivactl queue`.")
GRACE = Setting(
    "stop_grace_seconds", Annotated[float, Meta(ge=0, le=600)], 5.0, "How long a stopped run has between TERM and KILL."
)
#: Like the other limits of time, it applies to live runs too, and holds across restarts of the daemon.
TIMEOUT = Setting[str | None](
    "timeout", str | None, "4h", "How long a run may take, unless it has --timeout; none: for ever.", positive_duration
)
STALL = Setting[str | None](
    "stall",
    str | None,
    "30m",
    "How long a run may be silent, unless it has --stall; none: for ever.",
    positive_duration,
)
#: Then Viva ends it, and it can still be a success. A result is not final while a sub-agent is at work.
LINGER = Setting("linger", str, "10s", "How long a CLI may stay on after its final result.", positive_duration)
#: Then Viva ends them, the work is checked, and `detail` tells of it.
BACKGROUND_WAIT = Setting(
    "background_wait",
    str,
    "45s",
    "How long an agent's background commands may go on after its answer.",
    positive_duration,
)
#: For a network or an overload, this ends only a run that has not yet reached its model, which is queued again.
LIMIT_WAIT = Setting("limit_wait", str, "90s", "How long a CLI may retry a limit or a dead network.", positive_duration)
OUTPUT_LIMIT = Setting(
    "max_output_mb", Annotated[int, Meta(ge=1)], 2048, "The most output that a run may write, in MiB."
)
SANDBOX = Setting("sandbox", bool, True, "Whether runs are confined: on or off.")
#: `status` says when it is small, and such runs have `sandbox: seatbelt-small`.
SANDBOX_PROFILE = Setting[str](
    "sandbox_profile", Literal["full", "small"], "full", "On macOS: full, or small where the system rejects that."
)
NETWORK = Setting[NetworkChoice](
    "network", NetworkChoice, "listed", "What confined runs reach: listed, public or host."
)
ALLOW_HOSTS = Setting[str | None](
    "allow_hosts", _Named, None, "Hosts that every run may reach: example.com,localhost:5432.", hosts_of_setting
)
SETUP_TIMEOUT = Setting("setup_timeout", str, "30m", "How long a worktree's setup command may take.", positive_duration)
#: It resumes its session after the hold. So does one whose login was refused but has a refresh token, since a failed
#: refresh looks the same; with any other refused login the run fails, and queued work keeps its place. A run that an
#: outage kept from its model always goes on.
CONTINUE_AFTER_LIMIT = Setting(
    "continue_after_limit", bool, True, "Whether a run that a limit or an outage cut off goes on afterwards."
)
#: A run whose model did nothing is not counted, and is queued again for as long as the fault lasts.
MAX_CONTINUATIONS = Setting(
    "max_continuations", Annotated[int, Meta(ge=0, le=100)], 3, "How often in a row a cut-off run goes on by itself."
)
#: A run counts on the local day that it ends, and interactive runs are outside it. Once it is reached, work that costs
#: money waits. Until an engine that tells its cost late has one priced run, its run goes alone, unless all have a
#: `--max-cost` and those fit in what is left. A coordinator does not hold back the work that it hands out.
DAILY_MAX_COST = Setting[float | None](
    "daily_max_cost",
    Dollars | None,
    None,
    "The most USD, as estimated, that all runs may spend from midnight to midnight.",
)
MIN_FREE = Setting("min_free_mb", Annotated[int, Meta(ge=0)], 512, "The queue waits while less disk is free, in MiB.")
#: Summaries, evidence, events, sessions and the files in a scratch folder stay.
LOG_RETENTION = Setting[str | None](
    "log_retention",
    str | None,
    "30d",
    "How long runs' logs, and closed tasks' attachments, are kept; none keeps them for ever.",
    parse_duration,
)
DEFAULT_RUNS = Setting("grant_max_runs", Count, 30, "How many runs a grant allows, unless it says otherwise.")
#: Likewise for grants from grants.
MAX_DEPTH = Setting("max_delegation_depth", Count, 4, "How long a chain of members asking members may be.")
LIMIT_BACKOFF = Setting(
    "limit_backoff", str, "2m", "The first hold of an account that gives no reset time.", positive_duration
)
PER_MEMBER = Setting[int | None]("max_running_per_member", _Most, None, "How many runs one member has at once.")
PER_ACCOUNT = Setting[int | None]("max_running_per_account", _Most, None, "How many runs one account has at once.")
#: These override `max_running_per_member`. A name that is not in `member list` is refused.
MEMBER_LIMITS = Setting[str | None]("member_limits", _Named, None, "Limits for single members: alice=1,bob=2.")
#: These override `max_running_per_account`. A name that is not in `account list` is refused.
ACCOUNT_LIMITS = Setting[str | None]("account_limits", _Named, None, "Limits for single accounts: claude=2.")
#: They are on this machine's clock.
WORKING_HOURS = Setting[str | None](
    "working_hours",
    str | None,
    None,
    "When queued work may start: 22:00-07:00, or mon-fri 7pm-8am; sat-sun. Live runs, and what they hand out, go on.",
    _local(parse_hours),
)
IMPORTED = Setting(
    "held_after_import", bool, False, "Whether schedules wait for `vivactl queue resume` after an import."
)
RECALL_BUDGET = Setting(
    "recall_budget",
    Annotated[int, Meta(ge=0, le=200_000)],
    24_000,
    "The most characters of knowledge in one brief, its list of titles included.",
)
HALF_LIFE = Setting(
    "skill_half_life", str, "30d", "How long an unused skill takes to lose half its weight.", positive_duration
)
NOTIFY_SUCCESSES = Setting("notify_successes", bool, False, "Whether successful runs are notified too: on or off.")
DAILY_REPORT = Setting[str | None](
    "daily_report",
    str | None,
    None,
    "When to send the report, such as 07:30. A missed one follows.",
    _local(time_of_day),
)
KEEP_AWAKE = Setting("keep_awake", bool, True, "Whether active runs keep the machine from idle sleep.")
#: Closing the lid still puts a Mac to sleep. `schedule add` prints the `pmset` command that wakes it.
AWAKE_BEFORE = Setting[str | None](
    "awake_before",
    str | None,
    None,
    "How long before a firing the machine is kept awake; on macOS, only on mains power.",
    positive_duration,
)
CONDITION_TIMEOUT = Setting(
    "condition_timeout", str, "1m", "How long a schedule's --if command may take.", positive_duration
)
WORKBENCH_KEY = Setting(
    "workbench_key",
    Annotated[str, Meta(pattern=r"^(C-([a-gk-ln-z\]^_\\]|Space)|M-[a-z0-9]|F([4-9]|1[0-2]))$")],
    "C-]",
    "The key between the workbench's sidebar and its terminals, as tmux spells it: C-], C-q, M-a or F12.",
)
SIDEBAR_KEYS = Setting[str | None](
    "workbench_keys",
    _Named,
    None,
    "Your own keys for the workbench's sidebar, each after the usual one: n=N D=ctrl+d.",
    parse_keys,
)
#: A run, check or setup that passes it is ended at once. On Linux, files in its `~`, `/var/tmp` and `/dev/shm` count,
#: and shared pages count once. Under `autostart` with systemd 254 or later, a cgroup also enforces this and
#: `max_processes` from half a second into the run; that has not run against a kernel's memory controller.
MEMORY = Setting[str | None](
    "memory",
    str | None,
    "50%",
    "The most memory for one run, unless it has --memory: 4G, or a share.",
    lambda text: parse_size(text or ""),
)
#: Beside this, a run needs room for the most that its repository's last five runs took, and for what the active runs
#: may still grow into. One run may always start.
MIN_FREE_MEMORY = Setting(
    "min_free_memory", str, "5%", "The memory that the queue leaves to other programs.", parse_size
)
#: It covers the ten daily commands, `init`, `repo`, `config set`, `wait`, `check`, `approve`, `pool`, the workbench,
#: the web view, chat and notifications, and briefs ask for summaries and questions in it. JSON, codes, help and other
#: commands stay in English. The locale is the first of $LANGUAGE, $LC_ALL, $LC_MESSAGES and $LANG: your terminal's for
#: a command, and the daemon's for the rest. A daemon that has none takes that of the last of those commands. The
#: Chinese is Simplified, and a model translated it.
LANGUAGE = Setting[Language | None](
    "language", Language | None, None, "The language that you read in: en or zh; none follows the locale."
)
MAX_PROCESSES = Setting("max_processes", Annotated[int, Meta(ge=10)], 2000, "The most processes in one run.")

SETTINGS: dict[str, Setting[Any]] = {each.key: each for each in list(globals().values()) if isinstance(each, Setting)}
