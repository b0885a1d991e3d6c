"""The targets of notifications. A URL goes in, and never comes out again."""

from typing import Annotated

from msgspec import Meta, Struct

from vivad.model.options import Arguments, about
from vivad.protocol.command import Command, cli

_NAME = cli(positional=True, complete="notify.list:name")
_URL = about("An Apprise URL, or `desktop`. `-` reads it from stdin.")


class NewTarget(Arguments):
    url: Annotated[str, Meta(max_length=4096), _URL, cli(positional=True, stdin=True)]
    name: Annotated[str | None, about("Default: the URL's scheme.")] = None


class OneTarget(Arguments):
    name: Annotated[str, _NAME]


class AnyTarget(Arguments):
    name: Annotated[str | None, _NAME] = None


class TargetView(Struct):
    id: str
    name: str
    service: str
    unsent: int
    problem: str | None


class Trial(Struct):
    name: str
    sent: bool
    problem: str | None


ADD = Command("notify.add", NewTarget, TargetView, "Add a target, or give the one of that name a new URL.", tool=False)
LIST = Command("notify.list", Arguments, list[TargetView], "List the targets. Their URLs are never shown.")
REMOVE = Command("notify.remove", OneTarget, TargetView, "Remove a target, and what waits for it.", tool=False)
TEST = Command("notify.test", AnyTarget, list[Trial], "Send a test message to every target, or to one.", tool=False)
