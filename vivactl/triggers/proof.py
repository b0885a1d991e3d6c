"""Whether a request's sender knows the secret, and what it sent."""

import hmac
from collections.abc import Mapping
from typing import Literal
from urllib.parse import unquote_to_bytes


def proof_of(secret: str, headers: Mapping[str, str], body: bytes) -> Literal["signature", "token"] | None:
    """Both are compared each time, in constant time. Headers are Latin-1, as the server decodes them."""
    signature = b"sha256=" + hmac.digest(secret.encode(), body, "sha256").hex().encode()
    signed = hmac.compare_digest(signature, headers.get("x-hub-signature-256", "").encode("latin-1").lower())
    scheme, _, token = headers.get("authorization", "").partition(" ")
    bearer = hmac.compare_digest(secret.encode(), token.strip().encode("latin-1")) and scheme.lower() == "bearer"
    return "signature" if signed else "token" if bearer else None


def payload_of(body: bytes) -> bytes:
    """GitHub's form has one field. The content type is not asked: no signature covers it, and curl's is always this."""
    if body.startswith(b"payload=") and b"&" not in body:
        return unquote_to_bytes(body.removeprefix(b"payload=").replace(b"+", b" "))
    return body
