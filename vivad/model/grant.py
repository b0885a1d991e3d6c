"""Grants, and the rule that delegation never widens."""

from typing import ClassVar, TypeVar

from vivad.model.errors import VivaError
from vivad.model.language import english
from vivad.model.options import Action
from vivad.model.record import Record
from vivad.model.team import Actor, Mode

_Bound = TypeVar("_Bound", float, int, str)


class Grant(Record, kw_only=True):
    table: ClassVar[str] = "grants"
    letter: ClassVar[str] = "g"

    source: Actor
    grantee: str
    task_id: str
    actions: list[Action]
    mode_max: Mode
    delegated_from: str | None = None
    reason: str = ""
    max_runs: int | None = None
    max_cost: float | None = None
    expires_at: str | None = None
    created_at: str
    revoked_at: str | None = None

    def lapsed(self, now: str) -> str | None:
        if self.revoked_at:
            return english("was revoked")
        return english("has expired") if self.expires_at and self.expires_at <= now else None

    def permits(self, mode: Mode) -> bool:
        return mode == "read_only" or self.mode_max == "write"


def forbidden(reason: str, hint: str = "Ask the owner for it with `vivactl ask`.") -> VivaError:
    return VivaError("FORBIDDEN", reason, hint)


def narrow(child: Grant, parent: Grant) -> None:
    """Make `child` a delegation of `parent`. A limit left out is inherited; asking for more is refused."""
    if extra := [action for action in child.actions if action not in parent.actions]:
        raise forbidden(f"grant {parent.id} does not include {', '.join(extra)}")
    if not parent.permits(child.mode_max):
        raise forbidden(f"grant {parent.id} allows read_only at most")
    child.max_runs = _within(child.max_runs, parent.max_runs, f"grant {parent.id} limits runs to")
    child.max_cost = _within(child.max_cost, parent.max_cost, f"grant {parent.id} limits USD to")
    child.expires_at = _within(child.expires_at, parent.expires_at, f"grant {parent.id} lasts only until")
    child.delegated_from = parent.id


def _within(asked: _Bound | None, limit: _Bound | None, rule: str) -> _Bound | None:
    if asked is not None and limit is not None and asked > limit:
        raise forbidden(f"{rule} {limit}", "Ask for no more than that, or leave the limit out to inherit it.")
    return limit if asked is None else asked
