"""The web view: the commands that start and stop it, and all that it may ask."""

from typing import Annotated

from msgspec import Meta, Struct

from vivad.model.options import Arguments, about
from vivad.protocol import account, execution, member, repo, schedule, status, task, worktree
from vivad.protocol.approve import APPROVE
from vivad.protocol.channel import Channel, every_argument
from vivad.protocol.check import CHECK
from vivad.protocol.command import Command, cli
from vivad.protocol.journal import EVENTS
from vivad.protocol.land import LAND
from vivad.protocol.report import REPORT
from vivad.protocol.run import CONTINUE, RUN

USUAL_PORT = 8482


class WebConfig(Struct, frozen=True):
    port: int
    secret: str
    origin: str | None = None  # such as https://mac.tail1234.ts.net, where a proxy of the owner's serves it too


class Serving(Arguments):
    port: Annotated[
        Annotated[int, Meta(ge=0, le=65535)] | None,
        about(f"On 127.0.0.1; 0 takes any. Default: the one in use, or else {USUAL_PORT} if that is free."),
        cli(metavar="N"),
    ] = None
    host: Annotated[
        Annotated[str, Meta(max_length=300)] | None,
        about("Answer to this name too, such as the one from `tailscale serve`; `none` takes it away."),
        cli(metavar="NAME"),
    ] = None


class Link(Struct):
    url: str
    port: int
    remote_url: str | None  # by the name given with `host`


class WebStopped(Struct):
    stopped: bool  # false if it was off


# A reply to a command that `changes` is stored, and these hold the secret.
START = Command(
    "web.start",
    Serving,
    Link,
    "Serve the report as a live page until `web stop`, and print your link. If it is on, the link stays the same.",
    tool=False,
)
REVOKE = Command("web.revoke", Arguments, Link, "Sign every browser out, and print a new link.", tool=False)
STOP = Command("web.stop", Arguments, WebStopped, "Stop serving the page. Its link never works again.", tool=False)

WEB = Channel(
    "web",
    "vivactl.web",
    WebConfig,
    {
        **every_argument(REPORT, EVENTS, status.STATUS, task.SHOW, task.LIST, worktree.DIFF, account.SPENDING),
        **every_argument(member.LIST, repo.LIST, schedule.LIST, schedule.HISTORY),
        execution.LOGS: {"id", "offset", "seconds", "last"},
        RUN: {"text", "to", "repo", "no_repo", "mode", "check", "review", "fix"},
        CONTINUE: {"id", "text", "now"},
        execution.STOP: {"id"},
        APPROVE: {"ids", "variant", "shown"},
        LAND: {"ids", "push", "pr", "squash", "dry_run", "among", "shown"},
        CHECK: {"id", "variant"},
        worktree.PICK: {"id", "variant"},
        **{each: {"id"} for each in (task.CLOSE, task.REOPEN, status.DISMISS)},
        **{each: {"id"} for each in (schedule.PAUSE, schedule.RESUME, schedule.RUN)},
    },
    confined_only=True,
)
