"""What the conversation needs of a service."""

from collections.abc import Callable
from typing import Literal, NoReturn, Protocol

from vivad.model.fitting import Unit
from vivad.protocol.chat import Received

TIMEOUT = 20  # seconds, for one request


class ServiceError(Exception):
    """The service does not take the `token`, or this `message`, or asks for a pause. Any other error is an outage."""

    def __init__(self, refuses: Literal["token", "message", "haste"], detail: str, pause: float = 0) -> None:
        super().__init__(detail)
        self.refuses, self.pause = refuses, pause


class Adapter(Protocol):
    """`check` and `listen` are called in the main thread, and `send` in one other."""

    room: int  # of a message
    unit: Unit

    def check(self) -> None:
        """That the service lets this bot in."""

    def listen(self, store: Callable[[Received], object], connected: Callable[[], object]) -> NoReturn:
        """Pass on direct messages until the connection fails. Each is acknowledged only once `store` has returned."""

    def send(self, chat: str, text: str, key: str) -> str:
        """As plain text. Returns the message's id."""
