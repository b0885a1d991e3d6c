"""The few things that a line of any CLI's stream can mean. Readers yield them; outcomes and transcripts use them."""

from msgspec import Struct

from vivad.agents.outcome import Spend
from vivad.model.causes import FailureReason


class Began(Struct):
    """A turn is under way, so an earlier result was not the last."""


class Answering(Struct):
    """The service has taken a request, though the model has yet to say anything."""


class Session(Struct):
    id: str


class Said(Struct):
    text: str
    aside: bool = False  # by a sub-agent, and so no answer
    piece: bool = False  # continues the text before it


class Draft(Struct):
    """A piece of something that a later line gives whole."""

    text: str


class Called(Struct):
    id: str
    tool: str
    arguments: dict[str, object]


class Returned(Struct):
    id: str
    text: str
    failed: bool


class Denied(Struct):
    tool: str


class Served(Struct):
    """The models that answered. The one asked for should be among them."""

    models: list[str]


class Resolved(Struct):
    """The model that the CLI took its argument to mean."""

    model: str


class Swapped(Struct):
    """The CLI says that it fell back to another model."""

    model: str


class Spent(Struct):
    """What one model call used. Several lines may repeat it under one `message` id."""

    spend: Spend
    message: str = ""


class Billed(Struct):
    """The CLI's own sum since its last one, which replaces the calls counted meanwhile."""

    spend: Spend
    whole_session: bool = False  # instead, the sum since the session began, earlier runs included


class Background(Struct):
    """Work that goes on beside the turn, and that will start another."""

    started: list[str] = []
    ended: list[str] = []
    complete: bool = False  # `started` lists all of it
    commands: list[str] = []  # those of `started` that are shell commands, and so may never end


class Trouble(Struct):
    """An error. It stands until the model next says or does something."""

    message: str
    status: int = 0  # HTTP
    reason: FailureReason | None = None  # where the reader settles it, whatever the words
    retrying: bool = False
    wait: float = 0  # seconds until the next try
    resets_at: float = 0
    code: str = ""  # the CLI's own name for it


class Ended(Struct):
    """A turn's result."""

    ok: bool = False  # the CLI vouches for it, whatever trouble came before
    answer: str | None = None  # None: whatever was said since the last tool call
    more: bool = False  # another turn is queued


class Unfinished(Struct):
    """An answer stopped without saying why, so the CLI asks again. opencode does so without end."""


class Remark(Struct):
    """Worth a line in the transcript, and no more."""

    text: str


class TurnLogged(Struct):
    """How a turn ended by the agent's own log, which may say more than its result. It may be a subagent's turn."""

    session: str
    cut_off: str | None  # why, if it did not end of its own accord


class Logged(Struct):
    """A line of the CLI's routine log, which only `--raw` shows."""


class Printed(Struct):
    """A line that is no event, such as a warning on stderr."""

    text: str


AgentEvent = (
    Began
    | Answering
    | Session
    | Said
    | Draft
    | Called
    | Returned
    | Denied
    | Served
    | Resolved
    | Swapped
    | Spent
    | Billed
    | Background
    | Trouble
    | Ended
    | Unfinished
    | Remark
    | TurnLogged
    | Logged
    | Printed
)
