"""`POST /NAME`. A request without the secret ends here: the daemon never hears of it, and nothing is written."""

import asyncio
import json
import re
import secrets
import sys
from functools import partial
from pathlib import Path

import msgspec
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from vivactl.client import Refusal
from vivactl.triggers.backlog import Backlog
from vivactl.triggers.proof import payload_of, proof_of
from vivad.model.trigger import EVENT
from vivad.protocol.trigger import BODY_LIMIT, DELIVERY_LENGTH, Presented, Receipt

SENDING_SECONDS = 10
_NOBODYS = secrets.token_hex(24)  # so that an unknown name costs the same time as a wrong secret
_LATER = {"Retry-After": "60"}
# The skips that the owner did not ask for. The sender must show them as failures.
_NOT_TAKEN = {"overlap": "Too many of this trigger's requests wait.", "error": "The task could not start."}


def build(secrets_file: Path, backlog: Backlog) -> Starlette:
    route = Route("/{name:path}", partial(_receive, secrets_file, backlog), methods=["POST"])
    return Starlette(routes=[route], exception_handlers={HTTPException: _refuse})


async def _receive(secrets_file: Path, backlog: Backlog, request: Request) -> Response:
    name, headers, body = request.path_params["name"].removesuffix("/"), request.headers, await _body(request)
    if not (proof := proof_of(_secrets(secrets_file).get(name, _NOBODYS), headers, body)):
        raise _unauthorized()
    event = headers.get("x-github-event") or None
    delivery = headers.get("x-github-delivery") or headers.get("idempotency-key") or None
    if event and not re.match(EVENT, event):
        raise HTTPException(400, "X-GitHub-Event is no event's name. Send one word, such as workflow_run.")
    if len(delivery or "") > DELIVERY_LENGTH:
        raise HTTPException(400, f"The delivery's id is too long. Send {DELIVERY_LENGTH} characters at most.")
    receipt = await _present(backlog, Presented(name, payload_of(body), proof == "signature", delivery, event))
    if receipt.outcome == "too_many":
        raise HTTPException(429, "This trigger has had too many requests. Send it again in a minute.", _LATER)
    if receipt.cause in _NOT_TAKEN:
        raise HTTPException(503, f"{_NOT_TAKEN[receipt.cause]} See `vivactl why`, and send it again.", _LATER)
    return JSONResponse(msgspec.to_builtins(receipt), 200 if receipt.outcome in ("skipped", "repeated") else 202)


async def _body(request: Request) -> bytes:
    too_large = HTTPException(413, f"The body is too large. Send {BODY_LIMIT >> 20} MiB at most.")
    if int(request.headers.get("content-length", 0)) > BODY_LIMIT:
        raise too_large
    body = bytearray()
    try:
        async with asyncio.timeout(SENDING_SECONDS):
            async for chunk in request.stream():
                body += chunk
                if len(body) > BODY_LIMIT:
                    raise too_large
    except (TimeoutError, ClientDisconnect):
        message = f"The body came too slowly. Send it within {SENDING_SECONDS} seconds."
        raise HTTPException(408, message, {"Connection": "close"}) from None
    return bytes(body)


async def _present(backlog: Backlog, request: Presented) -> Receipt:
    try:
        return await backlog.present(request)
    except Refusal as refusal:
        if refusal.code == "NOT_FOUND":
            raise _unauthorized() from None
        print(f"{request.name}: {refusal.message}", file=sys.stderr)
    except OSError as error:
        print(f"{request.name}: {error}", file=sys.stderr)
    raise HTTPException(503, "The request may not be on record. Send it again, under the same id.", _LATER)


def _secrets(file: Path) -> dict[str, str]:
    try:
        return msgspec.convert(json.loads(file.read_bytes()), dict[str, str])
    except FileNotFoundError:
        return {}
    except (OSError, ValueError, msgspec.ValidationError):
        raise HTTPException(503, "Triggers are out of order. See `vivactl trigger list`.", _LATER) from None


def _unauthorized() -> HTTPException:
    message = "No trigger has this name and secret. Send X-Hub-Signature-256, or Authorization: Bearer SECRET."
    return HTTPException(401, message, {"WWW-Authenticate": "Bearer"})


async def _refuse(request: Request, error: Exception) -> Response:
    assert isinstance(error, HTTPException)
    return JSONResponse({"error": error.detail}, error.status_code, error.headers)
