"""Filters, signatures and forms, by table."""

import json

import pytest

from vivactl.triggers.proof import payload_of, proof_of
from vivad.model.errors import VivaError
from vivad.model.trigger import on_request

BUILD = json.dumps({"run": {"end": "failure", "n": 3, "draft": False, "by": None}, "alerts": [{"名": "磁盘"}]}).encode()


@pytest.mark.parametrize(
    ("events", "where", "event", "payload", "reason"),
    [
        ([], [], None, b"not JSON", None),
        ([], [], "ping", b"{}", "GitHub's ping"),
        (["push", "run"], [], "run", b"", None),
        (["run"], [], "push", BUILD, "its event is push, not run"),
        (["run"], [], None, BUILD, "its event is not named"),
        ([], ["run.end=timed_out, failure", "run.n=3", "run.draft=false", "run.by=null"], None, BUILD, None),
        ([], ["alerts.0.名=磁盘"], None, b"\xef\xbb\xbf" + BUILD + b"\r\n", None),
        ([], ["run.end!=success"], None, BUILD, None),
        ([], ["run.end!=failure"], None, BUILD, "its run.end is failure"),
        ([], ["run.n=3", "run.end=success"], None, BUILD, "its run.end is not success"),
        ([], ["run.gone!=success"], None, BUILD, "no value at run.gone"),
        ([], ["alerts.1.名=磁盘"], None, BUILD, "no value"),
        ([], ["run.end.x=1"], None, BUILD, "no value"),
        ([], ["a=1"], None, b"\xff", "not JSON"),
        pytest.param([], ["a=1"], None, b"[" * 200_000, "not JSON", id="deep"),
    ],
)
def test_filters(events, where, event, payload, reason):
    found = on_request(events, where, "UTC").mismatch(event, payload)
    assert reason in found if reason else found is None


@pytest.mark.parametrize("where", ["failure", "=x", "a..b=1", "a==1", "a=\x1b"])
def test_a_filter_that_is_no_test_is_refused(where):
    with pytest.raises(VivaError, match="no test of a field"):
        on_request([], [where], "UTC")


SECRET = "It's a Secret to Everybody"  # GitHub's own example, with the signature of "Hello, World!"
SIGNATURE = "sha256=757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17"


@pytest.mark.parametrize(
    ("headers", "proof"),
    [
        ({"x-hub-signature-256": SIGNATURE}, "signature"),
        ({"x-hub-signature-256": SIGNATURE, "authorization": "Basic of-a-proxy"}, "signature"),
        ({"authorization": f"bearer {SECRET}"}, "token"),
        ({"x-hub-signature-256": SIGNATURE[:-1]}, None),
        ({"x-hub-signature-256": "sha256=é"}, None),
        ({"authorization": f"Basic {SECRET}"}, None),
        ({"authorization": "Bearer "}, None),
        ({}, None),
    ],
)
def test_proof(headers, proof):
    assert proof_of(SECRET, headers, b"Hello, World!") == proof


@pytest.mark.parametrize(
    ("body", "payload"),
    [(b"payload=%7B%22a+b%22%3A%22%2B%22%7D", b'{"a b":"+"}'), (b'{"a":"%41+"}', None), (b"payload=1&b=2", None)],
)
def test_only_githubs_form_is_unpacked(body, payload):
    assert payload_of(body) == (payload or body)
