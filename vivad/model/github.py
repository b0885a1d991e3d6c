"""The arguments of `issue` and `deliver`, from which the command line takes its flags."""

from typing import Annotated, Literal

from vivad.model.options import Arguments, InProject, Repositories, Text, about
from vivad.model.work import Kind

Uncommitted = Literal["include", "leave"]


class FromIssue(Arguments, kw_only=True):
    issue: Annotated[str, about("The issue's number or URL.")]
    text: Annotated[Text, about("What to do about it.")] = "Resolve the issue."
    repo: Repositories = []
    kind: Annotated[Kind, about("Default: fix.")] = "fix"
    project: InProject = None


class Delivery(Arguments, kw_only=True):
    id: str
    merge: Annotated[bool, about("Merge into the local branch and close the task, and push nothing.")] = False
    into: Annotated[str | None, about("The branch it is for. Default: the task's base.")] = None
    variant: Annotated[str | None, about("Which of the task's variants.")] = None
    uncommitted: Annotated[Uncommitted | None, about("What to do with uncommitted files. Default: refuse.")] = None
    draft: Annotated[bool, about("Open the pull request as a draft.")] = False
    no_pr: Annotated[bool, about("Only push the branch.")] = False
    no_verify: Annotated[bool, about("Skip your pre-push hook.")] = False
