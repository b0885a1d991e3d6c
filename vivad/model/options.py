"""The options of a run, declared once: the protocol, the command line, batch files and MCP all take them from here."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from vivad.model.team import Mode
from vivad.model.work import Kind

Action = Literal[
    "dispatch",  #: `dispatch` and `continue` on what the grant covers, up to its mode.
    "stop",  #: `stop` on what the grant covers, but never of the run itself or those that asked for it.
    "delegate",  #: `grant issue` and `--allow` for another member, and `grant revoke` of what it handed on.
    #: `task add`, and with `dispatch`, `run`. The grant covers the subtasks, which keep to the task's repositories.
    "create_task",
]
NetworkChoice = Literal["listed", "public", "host"]
Text = Annotated[str, Meta(max_length=2**20)]
Command = Annotated[str, Meta(max_length=10_000)]
Dollars = Annotated[float, Meta(gt=0, le=1e9)]
Count = Annotated[int, Meta(ge=0, le=100_000)]
Rounds = Annotated[int, Meta(ge=0, le=20)]
Limit = Annotated[int, Meta(ge=1, le=100_000, description="The most records to list.")]
Few = Annotated[int, Meta(ge=1, le=1000, description="The most to list.")]


def about(description: str, details: str = "") -> Meta:
    """The `details` follow in `--help` and the reference. An agent's list of tools goes without them."""
    return Meta(description=description, extra={"details": details} if details else None)


MOST_ATTACHED_BYTES = 20 << 20  # of one file
Where = Annotated[str, Meta(max_length=32)]
Attachments = Annotated[
    list[str],
    about(
        "Copy this file to the task, for all its runs; may be repeated.",
        "Subtasks do not get it. The copy is in exports, but in no backup. It is deleted once its tasks have been "
        "closed for `log_retention`, unless a schedule has it. For a folder or a larger file, use --allow-read.",
    ),
]


class Arguments(Struct, kw_only=True, forbid_unknown_fields=True, omit_defaults=True):
    """The arguments of a command. A misspelt one is an error."""


class RunOptions(Arguments, kw_only=True):
    mode: Annotated[Mode | None, about("Whether the run may write. Default: the role's.")] = None
    prompt: Annotated[Text | None, about("What this run should do, beside the task's own text.")] = None
    timeout: Annotated[
        str | None,
        about(
            "End the run after this long, such as 90m.",
            "Time asleep and time in `vivactl wait` count toward neither this nor --stall, and an interactive run has "
            "neither. A member cannot give more than the setting.",
        ),
    ] = None
    stall: Annotated[
        str | None,
        about(
            "End the run after this long without output.",
            "A command that prints nothing is silence too, so give a long build more.",
        ),
    ] = None
    memory: Annotated[
        str | None,
        about(
            "End the run if it takes more memory than this, such as 4G.",
            "Default: the repository's, or else the setting.",
        ),
    ] = None
    check: Annotated[
        Command | None,
        about(
            "A shell command that must pass after the agent ends.",
            "Yours replaces the repository's, and '' turns that off. A member's is run as well as it.",
        ),
    ] = None
    fix: Annotated[
        Rounds | None,
        about(
            "Up to this many more runs to mend a check, a review or a conflict.",
            "Each is a round in the same session, and rounds and reviews share the first run's --max-cost. A round "
            "that changes nothing is the last, and a stop, a question or a failed run ends them too; `continue` "
            "starts count and cost afresh. A shell member runs its own command again, with $VIVA_ROUND, the commits "
            "to merge in $VIVA_MERGE and the feedback in the file $VIVA_BRIEF. Feedback is marked as untrusted. "
            "--wait follows the rounds, and exits with 1 if the work is held. 0 turns the repository's off.",
        ),
    ] = None
    review: Annotated[
        str | None,
        about(
            "The member who reviews the result once its check passes.",
            "'' turns the repository's off. See `review pass --help`.",
        ),
    ] = None
    review_prompt: Annotated[Command | None, about("What to ask the reviewer. A shell reviewer runs it.")] = None
    max_cost: Annotated[
        Dollars | None,
        about(
            "A limit in USD; with allow, for all delegated work.",
            "It covers the run's automatic continuations. An engine that cannot be priced does not run under a limit.",
        ),
    ] = None
    continue_after_limit: Annotated[bool, about("Resume the run when a usage limit resets.")] = False
    after: Annotated[
        list[str],
        about(
            "Wait for this task to succeed, and start from its result.",
            "What it left uncommitted comes along as a commit, and the brief has its summary. The results of several, "
            "and --base, are merged; a conflict fails the dispatch. If it fails, this one waits until a later run of "
            "it succeeds. A read-only run enters its worktree instead. Refused for a cycle, and for a task that has "
            "its worktree already. If the earlier task was merged and cleaned away, this one starts from the base as "
            "it is now. If only its folder is gone, its commits are used, unless it had left files uncommitted.",
        ),
    ] = []
    base: Annotated[
        str | None,
        about(
            "The branch or commit that a new worktree starts from.",
            "A branch is the remote's, freshly fetched, or yours if that has commits which the remote lacks; "
            "origin/BRANCH is always the remote's. HEAD is where you are, or for `dispatch` and schedules where the "
            "main checkout is when the task starts. Default: the remote's default branch, or else init.defaultBranch, "
            "main, master, trunk or the one checked out.",
        ),
    ] = None
    branch: Annotated[
        str | None,
        about(
            "The branch that gets the commits: one that exists, or a new one.",
            "For one that exists, here or on the remote, --base says what it is to be merged into. The default branch "
            "is refused, and so is one that is checked out: adopt that checkout.",
        ),
    ] = None
    dir: Annotated[
        str | None,
        about(
            "The folder in the repository to work in. Default: the current one.",
            "From an ignored or uncommitted folder, the nearest committed one is taken. A run that turns the folder "
            "into a link fails its check.",
        ),
    ] = None
    variant: Annotated[str | None, about("Which of the task's variant worktrees to work in.")] = None
    on: Annotated[Where | None, about("Where in the pool: a machine, any, or here.")] = None
    priority: Annotated[int, Meta(ge=-100, le=100), about("Higher starts sooner.")] = 0
    not_before: Annotated[str | None, about("Do not start before this time, such as 02:00.")] = None
    allow: Annotated[
        list[Action],
        about(
            "Grant the member: dispatch, stop, delegate, create_task.",
            "The grant is for this task, and each firing of a schedule gets a fresh one. See `grant issue --help`.",
        ),
    ] = []
    allow_mode: Annotated[
        Mode | None,
        about(
            "The highest mode that the member may dispatch.",
            "Default: write, or the mode of the grant that it comes from.",
        ),
    ] = None
    max_runs: Annotated[Count | None, about("With allow: the most runs that may be delegated.")] = None
    expires: Annotated[str | None, about("With allow: how long the grant lasts.")] = None
    grant: Annotated[
        str | None,
        about(
            "Which grant to use, where the member holds several.",
            "Default: the one that the run began with, or else the newest. From the owner it only picks the one that "
            "the run begins with.",
        ),
    ] = None
    attach: Attachments = []
    allow_read: Annotated[
        list[str],
        about(
            "Let the run read this path too.",
            "It must exist, outside Viva's home. Its ignored files and its sockets come with it. A folder above your "
            "home does not open the home, and the home itself opens without its dot files and Library: name those "
            "that you mean.",
        ),
    ] = []
    allow_write: Annotated[
        list[str],
        about(
            "Let the run write this path too.",
            "As with --allow-read, but the repository, Viva's install and the folders on PATH stay read-only.",
        ),
    ] = []
    allow_socket: Annotated[
        list[str],
        about(
            "Let the run reach this unix socket.",
            "A folder gives all its sockets, and becomes readable. On Linux a socket file under /tmp or /run is the "
            "one that was there at launch, so name the folder if its server may restart.",
        ),
    ] = []
    allow_host: Annotated[
        list[str],
        about(
            "Let the run reach this HOST[:PORT] too.",
            "Without a port, any port. *.example.com and localhost:5432 work too.",
        ),
    ] = []
    network: Annotated[
        NetworkChoice | None,
        about(
            "Listed hosts, any public host, or this machine's network.",
            "`host` has no proxy, and is for tools that ignore HTTPS_PROXY, such as ssh or a client of a remote "
            "database.",
        ),
    ] = None
    pass_env: Annotated[
        list[str],
        about(
            "Pass this environment variable to the run.",
            "Its value is your shell's, or else the daemon's, when you give the command. It waits in a private file, "
            "not in the database.",
        ),
    ] = []
    no_sandbox: Annotated[bool, about("Run unconfined, with all the owner's access.")] = False
    interactive: Annotated[
        bool,
        about(
            "Run the CLI in a terminal of the workbench.",
            "It takes no slot of max_running, and has your own slash commands and skills. Its exit code and check "
            "decide its outcome.",
        ),
    ] = False
    domain: Annotated[
        str | None,
        about(
            "Engagement: narrows recall to this field of work.",
            "See `engage --help`.",
        ),
    ] = None
    counterpart: Annotated[str | None, about("Engagement: whom the work is for.")] = None
    activity: Annotated[str | None, about("Engagement: what sort of work it is.")] = None


class DispatchArguments(RunOptions, kw_only=True):
    to: Annotated[str, about("The member who does the work.")]
    env: Annotated[dict[str, str], about("Values for pass_env. Default: the daemon's.")] = {}


Repositories = Annotated[list[str], about("The repository. Default: the one around the current folder.")]
NoRepository = Annotated[bool, about("Work in a scratch folder.")]
InProject = Annotated[str | None, about("Default: the repository's only project.")]


class RunArguments(DispatchArguments, kw_only=True):
    text: Annotated[Text, about("The task.")]
    repo: Repositories = []
    no_repo: NoRepository = False
    kind: Annotated[Kind | None, about("Default: implementation for write, research for read_only.")] = None
    project: InProject = None


# Closed by default: an option that is not named here is the owner's alone.
_MEMBERS_OPTIONS = {
    *("mode", "prompt", "timeout", "check", "max_cost", "after", "base", "variant", "not_before", "grant"),
    *("allow", "allow_mode", "max_runs", "expires", "domain", "counterpart", "activity"),
    *("fix", "review", "review_prompt"),
}
OWNERS_OPTIONS = frozenset({*RunOptions.__struct_fields__, "env", "project"} - _MEMBERS_OPTIONS)


def options_in(arguments: RunOptions) -> RunOptions:
    """The options alone, without the other arguments of a command."""
    return RunOptions(**{name: getattr(arguments, name) for name in RunOptions.__struct_fields__})
