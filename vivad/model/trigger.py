"""The rule of a trigger: it has no times, and fires on a request that passes its filters."""

import json
import re

import msgspec

from vivad.model.errors import VivaError
from vivad.model.language import english
from vivad.model.zones import find_zone

EVENT = r"^[A-Za-z0-9_.:-]{1,64}\Z"
#: $VIVA_PAYLOAD, $VIVA_EVENT: In a trigger's run, check and `--if`, the payload's file and `X-GitHub-Event`.
PAYLOAD_VARIABLE, EVENT_VARIABLE = REQUEST_VARIABLES = "VIVA_PAYLOAD", "VIVA_EVENT"
_TEST = re.compile(r"\s*([^=!\s]+)\s*(!?=)(?!=)(.*)", re.DOTALL)
_MISSING = object()


class FieldTest(msgspec.Struct, frozen=True):
    """`a.b=x,y` holds if that field of the payload is x or y, and `a.b!=x,y` if it is there and is neither."""

    path: str
    negated: bool
    values: list[str]

    @classmethod
    def parse(cls, text: str) -> "FieldTest":
        match = _TEST.fullmatch(text)
        if not match or "" in match[1].split(".") or not text.isprintable():
            hint = "Write FIELD=VALUE or FIELD!=VALUE, such as workflow_run.conclusion=failure,timed_out."
            raise VivaError("INVALID", f"--where {text[:80]!r} is no test of a field", hint)
        return cls(match[1], match[2] == "!=", [value.strip() for value in match[3].split(",")])

    def failure(self, document: object) -> str | None:
        """It repeats nothing of the payload, since the owner and agents read it."""
        for key in self.path.split("."):
            if isinstance(document, list) and re.fullmatch("[0-9]{1,9}", key) and int(key) < len(document):
                document = document[int(key)]
            else:
                document = document.get(key, _MISSING) if isinstance(document, dict) else _MISSING
        if document is _MISSING or isinstance(document, dict | list):
            return f"its payload has no value at {self.path}"
        if ((document if isinstance(document, str) else json.dumps(document)) in self.values) == self.negated:
            return f"its {self.path} is {'' if self.negated else 'not '}{' or '.join(self.values)}"
        return None


class OnRequest(msgspec.Struct, frozen=True, tag="request", tag_field="kind"):
    zone: str
    event: list[str] = []
    where: list[str] = []

    def after(self, moment: float) -> float | None:
        return None

    def between(self, start: float, end: float) -> tuple[int, float]:
        return 0, start

    def words(self) -> str:
        request = english(f"On a request for {' or '.join(self.event)}") if self.event else english("On a request")
        return english(f"{request}, where {' and '.join(self.where)}") if self.where else request

    def mismatch(self, event: str | None, payload: bytes) -> str | None:
        """Why this request does not fire it, if it does not."""
        if event == "ping":
            return english("it was GitHub's ping, which only tests the address")
        if self.event and event not in self.event:
            return english(f"its event is {event or 'not named'}, not {' or '.join(self.event)}")
        return self.unmet(payload)

    def unmet(self, payload: bytes) -> str | None:
        """The first of `where` that does not hold."""
        document = document_of(payload) if self.where else None
        if self.where and document is None:
            return english("its payload is not JSON")
        return next(filter(None, (FieldTest.parse(test).failure(document) for test in self.where)), None)


def on_request(events: list[str], where: list[str], zone: str | None = None) -> OnRequest:
    for event in events:
        if not re.match(EVENT, event) or event == "ping":
            raise VivaError("INVALID", f"{event[:80]!r} is no event that can fire", "Name one such as workflow_run.")
    for test in where:
        FieldTest.parse(test)
    return OnRequest(find_zone(zone).key, events, where)


def document_of(payload: bytes) -> object:
    """None if it is not JSON."""
    try:
        return json.loads(payload)
    except (ValueError, RecursionError):
        return None
