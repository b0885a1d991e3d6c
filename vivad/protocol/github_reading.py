"""Reading GitHub from inside a run."""

from typing import Annotated

from msgspec import Meta, Struct

from vivad.model.options import Arguments, about
from vivad.protocol.command import Command, cli


class Numbered(Arguments):
    number: Annotated[
        Annotated[int, Meta(ge=1, le=10**9)] | None, about("Default: the task's own."), cli(positional=True)
    ] = None
    repo: Annotated[str | None, about("Which of the task's repositories, as OWNER/NAME. Default: the first.")] = None


class Quoted(Struct):
    repo: str
    number: int
    text: str  # a warning, and then GitHub's words in a code block


READ_ISSUE = Command(
    "github.issue",
    Numbered,
    Quoted,
    "Read an issue and its comments.",
    needs="execution",
    details="""
    The daemon reads with the owner's login, and only in the task's own repositories. The text is redacted and marked as
    untrusted.
    """,
)
READ_PULL = Command("github.pr", Numbered, Quoted, "Read a pull request, its reviews and comments.", needs="execution")
READ_CI = Command(
    "github.ci",
    Numbered,
    Quoted,
    "Read a pull request's CI jobs, and the logs of those that failed.",
    needs="execution",
)
