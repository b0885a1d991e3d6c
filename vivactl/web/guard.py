"""Lets in only the owner.

A browser sends a host's cookies to all its ports, so also to an agent's server that the owner opens on localhost. The
pages therefore live under a path that cannot be guessed, and the cookie is for that path alone. Nothing tells the path
to a caller without the link.
"""

import hmac
import re
from collections.abc import Callable
from urllib.parse import urlsplit

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from vivad.protocol.web import WebConfig

ASSETS = "/static/"
COOKIE_SECONDS = 90 * 86400
_LOOPBACK = {"127.0.0.1", "localhost", "[::1]"}  # on any port, since a forward may have another
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)
_HEADERS = {
    "Content-Security-Policy": _POLICY,
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",  # With none at all, a form's Origin would be "null".
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


def _derived(config: WebConfig, purpose: str) -> str:
    return hmac.new(config.secret.encode(), purpose.encode(), "sha256").hexdigest()


def root_of(config: WebConfig) -> str:
    return f"/{_derived(config, 'path')[:24]}"


class Guard:
    def __init__(self, app: ASGIApp, config: WebConfig, locked: Callable[[], Response]) -> None:
        self._app, self._config, self._locked = app, config, locked
        self._root = root_of(config)
        # Another port could set a cookie whose name it knew, and so hide this one.
        self._name, self._value = f"viva-{_derived(config, 'name')[:16]}", _derived(config, "cookie")
        self._remote = urlsplit(config.origin).hostname if config.origin else None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in _HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        await (self._instead(Request(scope)) or self._app)(scope, receive, with_headers)

    def _instead(self, request: Request) -> Response | None:
        """None: the request may pass."""
        host, path = request.headers.get("host", "").lower(), request.scope["path"]
        name = re.sub(r":\d+$", "", host)
        if name not in _LOOPBACK and name != self._remote:
            return PlainTextResponse("Viva does not answer to this name. See `vivactl web start --host`.\n", 403)
        if self._is_foreign(request, self._config.origin if name == self._remote else f"http://{host}"):
            return PlainTextResponse("This request did not come from Viva's own page.\n", 403)
        if path.startswith(ASSETS):
            return None
        if path == "/" and _same(request.query_params.get("token"), self._config.secret):
            return self._welcome(secure=name == self._remote and str(self._config.origin).startswith("https:"))
        known = _same(path[: len(self._root)], self._root) and _same(request.cookies.get(self._name), self._value)
        return None if known else self._locked()

    def _is_foreign(self, request: Request, own: str | None) -> bool:
        """Another site may link to a page, which changes nothing. Another port counts as another site."""
        origin, site = request.headers.get("origin"), request.headers.get("sec-fetch-site", "none")
        if origin is None and request.method not in ("GET", "HEAD"):
            return True
        if origin is not None and origin not in (own, self._config.origin):
            return True
        return site not in ("none", "same-origin") and request.headers.get("sec-fetch-dest") != "document"

    def _welcome(self, secure: bool) -> Response:
        response = RedirectResponse(f"{self._root}/", 303)
        # Not `strict`, which would keep it back when the link is opened from another application's page.
        response.set_cookie(
            self._name, self._value, COOKIE_SECONDS, path=f"{self._root}/", secure=secure, httponly=True, samesite="lax"
        )
        return response


def _same(given: str | None, expected: str) -> bool:
    return hmac.compare_digest((given or "").encode(errors="replace"), expected.encode())
