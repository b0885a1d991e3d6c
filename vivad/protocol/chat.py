"""The chats on Feishu and Telegram: the owner's commands, and all that a chat's own process may ask."""

from importlib.util import find_spec
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

from vivad.model.errors import VivaError
from vivad.model.options import Arguments, about
from vivad.protocol import execution, member, repo, report, run, status
from vivad.protocol.channel import Channel, every_argument
from vivad.protocol.command import Command, cli
from vivad.protocol.extras import install_hint

Service = Literal["feishu", "telegram"]
LONGEST_TEXT = 150_000  # characters of a message from the owner
LONGEST_WAIT = 3600  # seconds
_SDKS: dict[Service, str] = {"feishu": "lark_channel", "telegram": "telegram"}
_Id = Annotated[str, Meta(min_length=1, max_length=100)]
_Text = Annotated[str, Meta(max_length=LONGEST_TEXT)]


def require_sdk(service: Service) -> None:
    if find_spec(_SDKS[service]) is None:
        raise VivaError(
            "UNAVAILABLE", f"{service} needs the extra `chat`, which is not installed", install_hint("chat")
        )


class Invitation(Struct, frozen=True):
    code: str
    expires_at: str
    tries: int  # that are left


class Pairing(Struct, frozen=True):
    sender: str
    chat: str
    since: float  # on the service's clock


class Bot(Struct, frozen=True):
    token: str
    app_id: str  # on Telegram, the number that its token starts with
    url: str
    invitation: Invitation | None = None
    pairing: Pairing | None = None
    untried: bool = False  # its process must refuse to start, rather than wait, if the service does not let it in


class OneChat(Arguments):
    service: Annotated[Service, cli(positional=True)]


class NewChat(OneChat):
    app_id: Annotated[str | None, about("Feishu's App ID, such as cli_a1b2c3.")] = None
    url: Annotated[str | None, about("Another address of the service, such as https://open.larksuite.com.")] = None
    token: Annotated[str, Meta(max_length=4096), cli(hidden=True)] = ""


class ChatView(Struct):
    service: Service
    app_id: str
    paired: bool
    code: str | None  # while it can be used
    expires_at: str | None
    unsent: int
    problem: str | None
    hint: str | None


class Received(Arguments):
    """A direct message from anybody."""

    id: _Id
    sender: _Id
    chat: _Id
    sent_at: float
    text: _Text = ""  # empty if the sender typed none
    reply_to: _Id | None = None


class Taking(Arguments):
    after: int = 0


class Incoming(Struct):
    """A message of the owner's that has no response yet."""

    seq: int
    id: str
    text: str
    reply_to: str | None
    sent_at: float


class Response(Arguments):
    seq: int
    text: _Text  # empty for none


class Answer(Arguments):
    reply_to: _Id
    text: Annotated[_Text, Meta(min_length=1)]


class Answered(Struct):
    outcome: Literal["answered", "closed", "asked_again", "no_question"]
    task_id: str | None = None
    waiting: str | None = None


class Outgoing(Struct):
    """A response, a notice, or the number of notices that one message stands for."""

    key: str  # the same for each attempt
    chat: str
    kind: Literal["response", "question", "notice"]
    text: str
    hint: str
    task_id: str | None
    title: str | None
    member: str | None
    more: int


class Sent(Arguments):
    key: str
    message_id: _Id


class Health(Arguments):
    problem: Annotated[str, Meta(max_length=1000)] | None = None
    hint: Annotated[str, Meta(max_length=1000)] = ""
    lasting: bool = False  # waiting will not mend it
    sending: bool = False  # it is over when nothing is left to send


ADD = Command(
    "chat.add",
    NewChat,
    ChatView,
    "Connect a bot of yours, and show the code that pairs you with it. A new token for the same bot keeps the pairing.",
    tool=False,
)
PAIR = Command("chat.pair", OneChat, ChatView, "Forget who is paired, and show a new code.", tool=False)
LIST = Command("chat.list", Arguments, list[ChatView], "List the chats. Their tokens are never shown.", tool=False)
REMOVE = Command("chat.remove", OneChat, ChatView, "Disconnect a chat, and forget its token and pairing.", tool=False)

_OWN = "For a chat's process:"
RECEIVE = Command("chat.receive", Received, bool, f"{_OWN} store a message, if it is the owner's.", tool=False)
TAKE = Command("chat.take", Taking, list[Incoming], f"{_OWN} wait for messages to act on.", tool=False)
RESPOND = Command("chat.respond", Response, bool, f"{_OWN} settle a message, with its response.", tool=False)
ANSWER = Command("chat.answer", Answer, Answered, f"{_OWN} answer a message's question.", changes=True, tool=False)
QUESTIONS = Command("chat.questions", Arguments, int, f"{_OWN} send open questions again.", changes=True, tool=False)
NEXT = Command("chat.next", Arguments, list[Outgoing], f"{_OWN} wait for the next message to send.", tool=False)
SENT = Command("chat.sent", Sent, bool, f"{_OWN} note that a message is sent.", tool=False)
HEALTH = Command("chat.health", Health, bool, f"{_OWN} say what keeps it from its service.", tool=False)

_MAY: dict[Command[Any, Any], set[str]] = {
    **every_argument(RECEIVE, TAKE, RESPOND, ANSWER, QUESTIONS, NEXT, SENT, HEALTH),
    status.STATUS: set(),
    report.REPORT: set(),
    member.LIST: set(),
    repo.LIST: set(),
    run.RUN: {"text", "to", "repo", "no_repo"},
    execution.STOP: {"id"},
}
CHATS: dict[Service, Channel[Bot]] = {
    service: Channel(service, "vivactl.chat", Bot, _MAY, agents_only=True, confined_only=True) for service in _SDKS
}
