"""One request, as its handler sees it."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from vivad.model.errors import VivaError
from vivad.model.execution import Execution, Request
from vivad.model.grant import Grant
from vivad.model.team import OWNER, Actor
from vivad.protocol.channel import Channel
from vivad.runs.lookup import Lookup
from vivad.runs.runs import Runs
from vivad.store.store import Store

T = TypeVar("T")


@dataclass(frozen=True)
class Owner:
    actor = OWNER


@dataclass(frozen=True)
class RunCaller:
    execution: Execution

    @property
    def actor(self) -> Actor:
        return Actor("worker", self.execution.id)


@dataclass(frozen=True)
class ChannelCaller:
    """The owner, from afar, with only the channel's authority."""

    channel: Channel[Any]

    @property
    def actor(self) -> Actor:
        return Actor("channel", self.channel.name)


Caller = Owner | RunCaller | ChannelCaller


class Call(Lookup):
    def __init__(self, store: Store, runs: Runs, caller: Caller, cwd: str | None = None) -> None:
        super().__init__(store, runs, caller.execution if isinstance(caller, RunCaller) else None)
        self.caller, self.actor, self.cwd = caller, caller.actor, cwd
        self.grant: Grant | None = None  # what the caller spends on this command
        self.key = ""  # of a command that changes something: the same for a repeat of the request
        self.remember: Callable[[object], None] | None = None

    @property
    def request(self) -> Request:
        if self.run:
            return Request("worker", self.run.id, self.grant.id if self.grant else None)
        return Request("user", self.actor.id)

    @property
    def confined_only(self) -> bool:
        return isinstance(self.caller, ChannelCaller) and self.caller.channel.confined_only

    @property
    def at_terminal(self) -> bool:
        """Only there do lists keep to the workspace in use: a run or a channel cannot see or change which that is."""
        return isinstance(self.caller, Owner)

    @property
    def own(self) -> Execution:
        """The caller of a command that needs an execution."""
        assert self.run
        return self.run

    def commit(self, change: Callable[[], T]) -> T:
        """Make the request's change in one transaction, with the reply that a repeat of the request will get."""
        with self.store.transaction(self.actor):
            result = change()
            if self.remember:
                self.remember(result)
        return result

    def path(self, given: str) -> Path:
        path = Path(self.cwd or "", os.path.expanduser(given))
        if not path.is_absolute() or "\0" in given:
            raise VivaError("INVALID", f"{given!r} is not an absolute path", "Give the whole path.")
        return path.resolve()
