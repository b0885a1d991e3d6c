"""The one kind of error that reaches a caller."""

import errno
from typing import Literal

Code = Literal[
    "USAGE",  #: The command or its flags are wrong.
    "INVALID",  #: A value or a file cannot be used.
    "NOT_FOUND",  #: Nothing has that name or id.
    "CONFLICT",  #: It cannot be done as things stand.
    "UNAVAILABLE",  #: Something that it needs is missing or has failed.
    "FORBIDDEN",  #: The caller, or the member's role, lacks the authority.
    "TOO_LARGE",  #: A limit of size or number is passed.
    "INTERNAL",  #: A bug in Viva.
]


class VivaError(Exception):
    """A refusal or failure: `message` names the cause and `hint` the next step."""

    def __init__(self, code: Code, message: str, hint: str) -> None:
        super().__init__(message)
        self.code = code
        self.message = message
        self.hint = hint


def is_shortage(error: BaseException) -> bool:
    """The machine lacks space, memory, processes or descriptors. That passes, so it is waited out and fails no work."""
    shortages = (errno.ENOSPC, errno.EDQUOT, errno.EMFILE, errno.ENFILE, errno.EAGAIN, errno.ENOMEM)
    of_sqlite = ("SQLITE_CANTOPEN", "SQLITE_FULL", "SQLITE_IOERR", "SQLITE_NOMEM")
    # ZeroMQ's errors have an errno too, and SQLite's have names in its place.
    if getattr(error, "errno", None) in shortages or getattr(error, "sqlite_errorname", "").startswith(of_sqlite):
        return True
    if isinstance(error, RuntimeError) and error.args == ("can't start new thread",):
        return True
    cause = error.__context__ if isinstance(error, VivaError) else None
    return cause is not None and is_shortage(cause)
