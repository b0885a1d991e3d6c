"""Transcripts of agent sessions."""

from typing import Annotated

from msgspec import Meta, Struct

from vivad.model.options import Arguments, Few, InProject, NoRepository, RunOptions, Text, about
from vivad.protocol.command import MEMBERS, Command, cli
from vivad.protocol.knowledge import Whose
from vivad.protocol.run import Started


class Import(Arguments):
    member: Annotated[str, about("Whose they become."), cli(complete=MEMBERS)]
    paths: Annotated[list[str], about("Files, or folders such as ~/.claude/projects."), cli(positional=True)]


class Listing(Whose):
    limit: Few = 50


class Search(Whose):
    words: Text
    limit: Few = 10


class OneSession(Arguments):
    id: Annotated[str, about("A session, or an execution."), cli(positional=True)]
    passage: Annotated[int, Meta(ge=0, le=2**62), about("Start here, as search or `next` gives it.")] = 0


class Resuming(RunOptions, kw_only=True):
    id: Annotated[str, about("An imported session."), cli(positional=True, metavar="SESSION")]
    text: Annotated[Text | None, about("What to do next."), cli(positional=True, stdin=True)] = None
    repo: Annotated[list[str], about("Default: the repository that the session worked in.")] = []
    no_repo: NoRepository = False
    project: InProject = None
    env: dict[str, str] = {}


class Imported(Struct):
    path: str
    result: str
    id: str | None
    detail: str | None


class SessionView(Struct):
    id: str
    member_id: str
    member: str
    tool: str
    execution_id: str | None
    cli_session: str | None
    source: str | None
    title: str
    started_at: str
    length: int
    cut: bool


class Found(SessionView):
    passage: int
    snippet: str


class Page(SessionView):
    text: str
    next: int | None


IMPORT = Command(
    "session.import",
    Import,
    list[Imported],
    "Bring in transcripts of Claude Code and Codex, redacted, once each.",
    tool=False,
    details="""
    A transcript is known by the CLI's session id, so a copy, or a second import for another member, adds nothing. One
    that has grown is extended. One that was resumed or forked into a new file is a new session. Messages, tool calls
    and the first 20 lines of each result are kept.
    """,
)
RESUME = Command(
    "session.resume",
    Resuming,
    Started,
    "Have its member go on with an imported session, in a new task.",
    changes=True,
    tool=False,
    details="""
    The member must run on the same CLI, and your file must still be there. It is only read.
    """,
)
LIST = Command(
    "session.list",
    Listing,
    list[SessionView],
    "List sessions, the latest first.",
    needs="anyone",
    details="""
    Each run's transcript becomes one, and outlasts log_retention. An interactive run gives its CLI's own transcript on
    Claude Code and Codex, and otherwise what its terminal showed. To keep something for briefs, use `knowledge add
    --from SESSION`.
    """,
)
SEARCH = Command(
    "session.search",
    Search,
    list[Found],
    "Find sessions, the best first. They are what happened once, not checked knowledge.",
    needs="anyone",
)
SHOW = Command(
    "session.show",
    OneSession,
    Page,
    "A page of a transcript. Ask again from `next` until that is null.",
    needs="anyone",
)
