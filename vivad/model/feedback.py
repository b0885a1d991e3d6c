"""What sends work back to its member, the round that follows, and a review."""

from typing import Literal

from msgspec import Struct

Cause = Literal["check", "review", "conflict", "integration", "ci", "comment"]
Conclusion = Literal["pass", "changes"]
# How the reviews of one commit stand. `missing`: one was asked for, and has come to no conclusion.
ReviewState = Literal["pass", "changes", "missing"]


class Feedback(Struct, frozen=True, omit_defaults=True):
    cause: Cause
    text: str = ""  # other people's words, which the brief quotes
    check_id: str | None = None  # the check whose output tells what is wrong
    clashes_with: list[str] = []  # tasks whose work the member must merge, to see the fault


class Round(Struct, frozen=True):
    number: int  # from 1, whatever caused the ones before
    feedback: Feedback
    commits: list[str]  # what it found, one for each repository


class Review(Struct, frozen=True):
    """Part of the outcome of a run that read a task's work."""

    task_id: str
    variant: str | None
    commits: list[str]  # one for each repository
    conclusion: Conclusion | None = None
    text: str | None = None
