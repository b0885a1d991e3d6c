"""How a run came out. `vivad.model.life` decides it, once."""

from msgspec import Struct


class _Variant(Struct, frozen=True, tag_field="kind"):
    pass


class Succeeded(_Variant, frozen=True, tag="succeeded"):
    """The same as `success`."""


class Failed(_Variant, frozen=True, tag="failed"):
    """`reason` is the first code of `failure_reason` and `attention`, or else `exit_code` or `not_started`."""

    reason: str
    detail: str | None = None


class NeedsInput(_Variant, frozen=True, tag="needs_input"):
    """All went well, but for a question to the owner."""

    question: str


class Cancelled(_Variant, frozen=True, tag="cancelled"):
    """The agent or its check was stopped on request."""

    by: str  # `owner`, `viva` or an execution


class Lost(_Variant, frozen=True, tag="lost"):
    """Nothing tells how it ended."""


Result = Succeeded | Failed | NeedsInput | Cancelled | Lost
