"""Triggers: schedules that a request fires, and the channel that takes those requests."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from vivad.model.options import Arguments, Limit, Text, about
from vivad.model.trigger import EVENT
from vivad.protocol.channel import Channel, every_argument
from vivad.protocol.command import Command, cli
from vivad.protocol.schedule import Edit, FiringView, NamedTerms, ScheduleStatus, ScheduleView

BODY_LIMIT = 2**20
DELIVERY_LENGTH = 255
LINGERING = 600  # seconds
KEPT = "triggers.kept"  # beside the secrets: the requests that wait for the daemon
DOOR = "triggers.door"  # and the socket at which the port is passed on
_NAME = cli(positional=True, metavar="NAME", complete="trigger.list:name")
_Port = Annotated[int, Meta(ge=1, le=65535)]
_Filters = Annotated[list[Annotated[str, Meta(max_length=500)]], Meta(max_length=50)]
_EVENTS = "Fire only for these values of X-GitHub-Event."
_WHERE = "Fire only if this holds of the JSON payload, such as workflow_run.conclusion=failure; also != and A,B."
FILTERS = ("event", "where")


class NewTrigger(NamedTerms, kw_only=True):
    event: Annotated[_Filters, about(_EVENTS), cli(commas=True)] = []
    where: Annotated[_Filters, about(_WHERE), cli(metavar="FIELD=VALUE")] = []
    port: Annotated[_Port | None, about("The loopback port of all triggers. Default: a free one, which stays.")] = None


class OneTrigger(Arguments):
    id: Annotated[str, _NAME]


class Trial(OneTrigger):
    payload: Annotated[Text, about("The payload, or - for standard input. Default: {}."), cli(stdin=True)] = "{}"


class Some(Arguments):
    limit: Limit = 200


class History(Arguments):
    id: Annotated[str | None, about("Default: all triggers."), _NAME] = None
    limit: Limit = 50


class NewPort(Arguments):
    port: Annotated[_Port, cli(positional=True, metavar="PORT")]


class Presented(Arguments):
    """A request whose sender has shown that it knows the trigger's secret."""

    name: str
    payload: Annotated[bytes, Meta(max_length=BODY_LIMIT)]
    signed: Annotated[bool, about("It had a signature, which anybody who saw the request could send again.")] = False
    delivery: Annotated[Annotated[str, Meta(max_length=DELIVERY_LENGTH)] | None, about("The sender's id for it.")] = (
        None
    )
    event: Annotated[str, Meta(pattern=EVENT)] | None = None
    kept: Annotated[bool, about("It was accepted while the daemon was away, so no rate limit applies.")] = False


class Receipt(Struct):
    outcome: Literal["fired", "checking", "kept", "skipped", "repeated", "too_many"]
    firing_id: str | None = None
    cause: str | None = None  # of a skip. Its reason may name the owner's files, so the sender does not get that


class TriggerView(ScheduleView):
    url: str | None
    has_secret: bool
    problem: str | None  # why no request can reach it
    hint: str | None
    secret: str | None = None  # only in the answer that makes it


class Listening(Struct):
    port: int
    secrets: str  # the file, which is read for each request, so that a change needs no restart


ADD = Command(
    "trigger.add",
    NewTrigger,
    TriggerView,
    "Have a member do a task on each signed request, such as a webhook. The secret is shown once.",
    changes=True,
    details="""A sender POSTs to the trigger's address, with GitHub's X-Hub-Signature-256 or with the header
    `Authorization: Bearer SECRET`. A request acts once for each X-GitHub-Delivery or Idempotency-Key. A signature
    covers no header, so a signed payload also acts once, whatever its id. One that was skipped, other than by --if,
    can be sent again.

    The run, its --check and --if get the payload's file in $VIVA_PAYLOAD, and X-GitHub-Event in $VIVA_EVENT. --where
    may be repeated, and all must hold. A number in FIELD picks an item of a list, as in alerts.0.status=firing.

    A trigger is a schedule: it is skipped and paused for the same reasons, and `vivactl why NAME` explains it. But a
    request that comes while an earlier one runs is queued. It starts in its turn, unless the trigger is then paused or
    at its --max-unmerged, and waits otherwise.""",
)
EDIT = Command("trigger.edit", Edit, TriggerView, "Change a trigger. What is not given stays.", changes=True)
LIST = Command("trigger.list", Some, list[TriggerView], "List triggers, with their addresses.")
SHOW = Command("trigger.show", OneTrigger, TriggerView, "Show a trigger, with its address and last firing.")
SECRET = Command(
    "trigger.secret", OneTrigger, TriggerView, "Make and show a new secret. The old one ends at once.", changes=True
)
HISTORY = Command("trigger.history", History, list[FiringView], "List requests, newest first: ran or skipped, and why.")
PAUSE = Command("trigger.pause", OneTrigger, TriggerView, "Skip new requests, and hold waiting ones.", changes=True)
RESUME = Command("trigger.resume", OneTrigger, TriggerView, "Fire again, on requests from now on.", changes=True)
RUN = Command(
    "trigger.run", Trial, FiringView, "Fire once now, whatever its filters. Its --if and limits apply.", changes=True
)
PORT = Command("trigger.port", NewPort, list[TriggerView], "Move all triggers to another loopback port.", changes=True)
REMOVE = Command(
    "trigger.remove", OneTrigger, ScheduleStatus, "Remove a trigger. Its tasks and firings stay.", changes=True
)
PRESENT = Command(
    "trigger.present", Presented, Receipt, "For the triggers' own process: put a request on record.", changes=True
)

TRIGGERS = Channel("triggers", "vivactl.triggers", Listening, every_argument(PRESENT), lingers=LINGERING)
