"""Taking up an open pull request."""

from typing import Annotated

from vivad.model.options import Arguments, InProject, Text, about
from vivad.protocol.command import Command, cli
from vivad.protocol.task import TaskView


class FromPull(Arguments):
    pull: Annotated[str, about("The pull request's number or URL."), cli(positional=True, metavar="NUMBER|URL")]
    text: Annotated[Text | None, about("What to do. Default: review it."), cli(positional=True, stdin=True)] = None
    repo: Annotated[str, about("The repository. Default: the one around the current folder.")] = "."
    project: InProject = None


PR = Command(
    "pr",
    FromPull,
    TaskView,
    "Make a task from an open pull request, to review it or to work on its branch.",
    changes=True,
    tool=False,
)
