"""Lets in only the owner.

A browser sends a host's cookies to all its ports, so also to an agent's server that the owner opens on localhost. The
pages therefore live under a path that cannot be guessed, and the cookie is for that path alone. Nothing tells the path
to a caller without the link.

While this process is down, any program may take its port and be sent that cookie. So a cookie is good only for the
process that gave it. The link also gives the browser a key, which it never sends, and with which it works out the next
process's cookie. An open page believes only an answer that bears the seal, which no request holds.
"""

import hmac
import re
import secrets
from collections.abc import Callable
from urllib.parse import urlsplit

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from vivad.model.language import tr
from vivad.protocol.web import WebConfig

ASSETS = "/static/"
_COOKIE_SECONDS = 90 * 86400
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


def _derived(key: str, purpose: str) -> str:
    return hmac.new(key.encode(), purpose.encode(), "sha256").hexdigest()


def root_of(config: WebConfig) -> str:
    return f"/{_derived(config.secret, 'path')[:24]}"


def seal_of(config: WebConfig) -> str:
    return _derived(config.secret, "seal")


class Guard:
    def __init__(self, app: ASGIApp, config: WebConfig, locked: Callable[[str], Response]) -> None:
        self._app, self._config, self._locked = app, config, locked
        self._root, self._seal = root_of(config), seal_of(config)
        self._key, self._challenge = _derived(config.secret, "key"), secrets.token_hex(16)
        # Another port could set a cookie whose name it knew, and so hide this one.
        self._name, self._value = f"viva-{_derived(config.secret, 'name')[:16]}", _derived(self._key, self._challenge)
        self._remote = urlsplit(config.origin).hostname if config.origin else None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        instead = self._instead(Request(scope))
        public = instead or scope["path"].startswith(ASSETS)

        async def with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in (_HEADERS if public else _HEADERS | {"Viva-Seal": self._seal}).items():
                    headers.setdefault(name, value)
            await send(message)

        await (instead or self._app)(scope, receive, with_headers)

    def _instead(self, request: Request) -> Response | None:
        """None: the request may pass."""
        host, path = request.headers.get("host", "").lower(), request.scope["path"]
        name = re.sub(r":\d+$", "", host)
        if name not in _LOOPBACK and name != self._remote:
            return PlainTextResponse(
                tr("Viva does not answer to this name. See `vivactl web start --host`.") + "\n", 403
            )
        if self._is_foreign(request, self._config.origin if name == self._remote else f"http://{host}"):
            return PlainTextResponse(tr("This request did not come from Viva's own page.") + "\n", 403)
        if path.startswith(ASSETS):
            return None
        secure = name == self._remote and str(self._config.origin).startswith("https:")
        if path == "/" and _same(request.query_params.get("token"), self._config.secret):
            return self._with_cookie(RedirectResponse(f"{self._root}/#key={self._key}", 303), secure)
        if path == "/" and _same(request.headers.get("viva-proof"), self._value):
            return self._with_cookie(Response(status_code=204), secure)
        known = _same(path[: len(self._root)], self._root) and _same(request.cookies.get(self._name), self._value)
        return None if known else self._locked(self._challenge)

    def _is_foreign(self, request: Request, own: str | None) -> bool:
        """Another site may link to a page, which changes nothing. Another port counts as another site."""
        origin, site = request.headers.get("origin"), request.headers.get("sec-fetch-site", "none")
        if origin is None and request.method not in ("GET", "HEAD"):
            return True
        if origin is not None and origin not in (own, self._config.origin):
            return True
        return site not in ("none", "same-origin") and request.headers.get("sec-fetch-dest") != "document"

    def _with_cookie(self, response: Response, secure: bool) -> Response:
        # Not `strict`, which would keep it back when the link is opened from another application's page.
        response.set_cookie(
            self._name,
            self._value,
            _COOKIE_SECONDS,
            path=f"{self._root}/",
            secure=secure,
            httponly=True,
            samesite="lax",
        )
        return response


def _same(given: str | None, expected: str) -> bool:
    return hmac.compare_digest((given or "").encode(errors="replace"), expected.encode())
