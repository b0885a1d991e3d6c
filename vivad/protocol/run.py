"""The commands that ask for a run."""

from typing import Annotated, Any

from msgspec import Meta, Struct

from vivad.model.options import OWNERS_OPTIONS, Arguments, DispatchArguments, RunArguments, Text, Where, about
from vivad.protocol.command import TASKS, Command, OneRun, SpentGrant, cli

BATCH_LIMIT = 10_000


class TaskDispatch(DispatchArguments, kw_only=True):
    task: Annotated[str, about("The task to work on."), cli(complete=TASKS)]


class Batch(Arguments):
    runs: Annotated[list[dict[str, Any]], Meta(min_length=1, max_length=BATCH_LIMIT)]
    defaults: dict[str, Any] = {}
    lines: Annotated[list[int], about("Where each run stands in its file, for errors.")] = []


class Continuation(OneRun):
    text: Annotated[Text | None, about("An answer, or what to do next."), cli(positional=True, stdin=True)] = None
    now: Annotated[bool, about("Interrupt a live run, and go on at once.")] = False
    fresh: Annotated[bool, about("Start a new session, from the brief.")] = False
    on: Annotated[Where | None, about("Move the work: to a machine of the pool, or here.")] = None
    interactive: Annotated[bool, cli(hidden=True)] = False
    grant: SpentGrant = None


class Started(Struct, omit_defaults=True):
    task_id: str
    execution_id: str | None
    waiting: str | None  # why it has no execution
    dispatch_id: str | None = None  # while it is queued
    success: bool = True  # false if it left the queue without running
    note: str | None = None
    variant: str | None = None
    base: str | None = None  # in words, once it has a worktree


RUN = Command(
    "run",
    RunArguments,
    Started,
    "Create a task and dispatch it to a member. From inside a run it is a subtask, and needs create_task too.",
    needs="dispatch",
    also="create_task",
    changes=True,
    owners_options=OWNERS_OPTIONS,
    details="""
    It answers after the launch, or with why it waits. Write mode makes an implementation task, and read-only mode a
    research task.
    """,
)
BATCH = Command(
    "run.batch",
    Batch,
    list[Started],
    "Many runs at once. All are queued, or none.",
    needs="dispatch",
    also="create_task",
    changes=True,
    tool=False,
)
VARIANTS = Command(
    "run.variants",
    RunArguments,
    list[Started],
    "Like run, where `to` is several members with commas between. One may be named twice.",
    needs="dispatch",
    changes=True,
    owners_options=OWNERS_OPTIONS,
    tool=False,
)
DISPATCH = Command(
    "dispatch",
    TaskDispatch,
    Started,
    "Hand an existing task to a member.",
    needs="dispatch",
    changes=True,
    owners_options=OWNERS_OPTIONS,
)
CONTINUE = Command(
    "continue",
    Continuation,
    Started,
    "Go on with an execution's work in a new one: same member and place, and the same session where possible. "
    "What the owner says to a live run waits for its end.",
    needs="dispatch",
    changes=True,
    owners_options=frozenset({"interactive", "now", "on"}),
    details="""
    For a live run the text is queued as a follow-up, which starts however that run ends. More text joins the same
    follow-up, and `stop` cancels both. With --now the stopped run's check does not run, and the work that it handed out
    goes on. For a live interactive run the text is typed into its terminal, which answers its question. Only the owner
    steers a live run.

    The session is resumed unless the member's engine has changed. Text that the earlier run's model never answered is
    given again, unless you give new text. If the CLI no longer has the session, that run fails, and the next `continue`
    starts from the brief. A continuation takes over what the earlier runs handed out.
    """,
)
