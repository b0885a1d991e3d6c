"""The one kind of error that reaches a caller."""

from typing import Literal

Code = Literal["USAGE", "INVALID", "NOT_FOUND", "CONFLICT", "UNAVAILABLE", "FORBIDDEN", "TOO_LARGE", "INTERNAL"]


class VivaError(Exception):
    """A refusal or failure: `message` names the cause and `hint` the next step."""

    def __init__(self, code: Code, message: str, hint: str) -> None:
        super().__init__(message)
        self.code = code
        self.message = message
        self.hint = hint
