"""One connection from a job to the proxy: a tunnel, plain HTTP, or requests that need the engine's key."""

import asyncio
import hmac
import ssl
from base64 import b64encode
from functools import cache
from http import HTTPStatus
from urllib.parse import SplitResult

import h11

from viva_proxy.dialing import Dialer, Refused
from viva_proxy.hosts import Host, host_of, parse_host
from viva_proxy.streams import CHUNK, Stream, join
from viva_proxy.upstream import authorization

_LONGEST_HEAD = 128 << 10
_NOT_PASSED = {b"host", b"expect", b"proxy-authorization", b"proxy-connection"}
# The key goes nowhere else, since a service may repeat other headers in its answer.
_KEY_HEADERS = {b"authorization", b"x-api-key", b"x-goog-api-key", b"api-key"}
_Headers = list[tuple[bytes, bytes]]


class _Declined(Exception):
    def __init__(self, status: int, text: str) -> None:
        self.status, self.text = status, text


class _Side:
    def __init__(self, stream: Stream, role: type[h11.CLIENT] | type[h11.SERVER]) -> None:
        self.stream, self.http = stream, h11.Connection(role, _LONGEST_HEAD)

    @property
    def is_open(self) -> bool:
        return not (self.stream.reader.at_eof() or self.stream.writer.is_closing())

    async def receive(self) -> object:
        while (event := self.http.next_event()) is h11.NEED_DATA:
            self.http.receive_data(await self.stream.reader.read(CHUNK))
        return event

    async def send(self, event: h11.Event) -> None:
        for data in self.http.send_with_data_passthrough(event) or []:
            self.stream.writer.write(data)
        await self.stream.writer.drain()

    async def pass_body(self, target: "_Side") -> None:
        while isinstance(event := await self.receive(), h11.Data):
            await target.send(event)
        await target.send(h11.EndOfMessage())

    def go_on(self) -> bool:
        """Make ready for another request, if there can be one."""
        if ready := self.http.our_state is self.http.their_state is h11.DONE:
            self.http.start_next_cycle()
        return ready


class Exchange:
    def __init__(self, job: Stream, dialer: Dialer) -> None:
        self._job, self._dialer = _Side(job, h11.SERVER), dialer
        self._server: _Side | None = None
        self._leads_to: tuple[Host, str, bool] | None = None
        self._proxy: SplitResult | None = None

    async def serve(self) -> None:
        try:
            while isinstance(request := await self._job.receive(), h11.Request):
                await self._answer(request)
                if not self._job.go_on():
                    break
        except _Declined as declined:
            await self._decline(declined.status, declined.text)
        except h11.ProtocolError:
            if self._job.http.our_state in (h11.IDLE, h11.SEND_RESPONSE) and self._job.http.their_state is h11.ERROR:
                await self._decline(400, "Viva's proxy cannot read this request.")
        finally:
            self._hang_up()

    async def _answer(self, request: h11.Request) -> None:
        target = request.target.decode("latin-1")
        if target.startswith("/"):
            await self._with_key(request)
            return
        self._require_password(request)
        tunnel = request.method == b"CONNECT"
        host = parse_host(target) if tunnel else host_of(target)
        if not (host and host.port):
            raise _Declined(400, "Viva's proxy wants CONNECT HOST:PORT, or a whole URL.")
        scheme = "https" if tunnel else target.partition(":")[0].lower()
        try:
            server = await self._connect(host, scheme, tls=scheme == "https" and not tunnel, fresh=tunnel)
        except (OSError, EOFError, ValueError, asyncio.LimitOverrunError) as error:
            raise _Declined(502, f"Viva's proxy could not reach {host}: {error or 'it does not answer'}") from None
        if tunnel:
            await self._job.receive()
            await self._job.send(h11.Response(status_code=200, headers=[], reason=b"Connection established"))
            await self._switch(server)
            return
        path = b"/" + b"".join(request.target.split(b"/", 3)[3:])
        await self._relay(request, server, path, request.headers.raw_items())

    async def _with_key(self, request: h11.Request) -> None:
        """If the service is out of reach the connection just ends, so that the CLI sees a network's fault."""
        route = self._dialer.policy.key
        if not (route and (host := host_of(route.origin))):
            raise _Declined(400, "This is Viva's proxy, and no server.")
        stand_in, key = route.stand_in.encode(), route.key.encode()
        headers = [
            (name, value.replace(stand_in, key) if name.lower() in _KEY_HEADERS else value)
            for name, value in request.headers.raw_items()
        ]
        if headers == request.headers.raw_items():
            self._require_password(request)
        scheme = route.origin.partition(":")[0]
        await self._relay(request, await self._connect(host, scheme, tls=scheme == "https"), request.target, headers)

    def _require_password(self, request: h11.Request) -> None:
        if password := self._dialer.policy.password:
            given = dict(request.headers).get(b"proxy-authorization", b"")
            if not hmac.compare_digest(given, b"Basic " + b64encode(f"viva:{password}".encode())):
                raise _Declined(407, "Viva's proxy wants the login that is in $HTTPS_PROXY.")

    async def _connect(self, host: Host, scheme: str, tls: bool, fresh: bool = False) -> _Side:
        """TLS is begun here only where the job spoke in the clear. Its own is never opened."""
        kept = self._server
        if kept and not fresh and self._leads_to == (host, scheme, tls) and kept.is_open and kept.go_on():
            return kept
        self._hang_up()
        try:
            stream, self._proxy = await self._dialer.dial(host, scheme)
        except Refused as refused:
            raise _Declined(403, str(refused)) from None
        self._server, self._leads_to = _Side(stream, h11.CLIENT), (host, scheme, tls)
        if tls:
            await stream.writer.start_tls(_tls(), server_hostname=host.name)
        return self._server

    async def _relay(self, request: h11.Request, server: _Side, path: bytes, given: _Headers) -> None:
        assert self._leads_to
        host, scheme, _ = self._leads_to
        authority = str(host).removesuffix(":443" if scheme == "https" else ":80").encode()
        headers = [(b"Host", authority), *(each for each in given if each[0].lower() not in _NOT_PASSED)]
        if self._proxy:
            path = b"http://" + authority + path
            headers += [(b"Proxy-Authorization", login)] if (login := authorization(self._proxy)) else []
        if self._job.http.they_are_waiting_for_100_continue:
            await self._job.send(h11.InformationalResponse(status_code=100, headers=[]))
        await server.send(h11.Request(method=request.method, target=path, headers=headers))
        await self._job.pass_body(server)
        while isinstance(answer := await server.receive(), h11.InformationalResponse):
            if answer.status_code == HTTPStatus.SWITCHING_PROTOCOLS:
                await self._job.send(h11.InformationalResponse(status_code=101, headers=answer.headers))
                await self._switch(server)
                return
        if isinstance(answer, h11.Response):
            status, reason = answer.status_code, answer.reason
            await self._job.send(h11.Response(status_code=status, headers=answer.headers, reason=reason))
            await server.pass_body(self._job)

    async def _switch(self, server: _Side) -> None:
        server.stream.writer.write(self._job.http.trailing_data[0])
        self._job.stream.writer.write(server.http.trailing_data[0])
        await join(self._job.stream, server.stream)

    async def _decline(self, status: int, text: str) -> None:
        """Of a refused tunnel most tools show only the status line, so the text goes there too."""
        body = " ".join(text.split()).encode("ascii", "replace")
        headers = [("Content-Type", "text/plain"), ("Content-Length", str(len(body) + 1)), ("Connection", "close")]
        headers += [("Proxy-Authenticate", 'Basic realm="viva"')] * (status == HTTPStatus.PROXY_AUTHENTICATION_REQUIRED)
        head = self._job.http.send(h11.Response(status_code=status, headers=headers, reason=body))
        self._job.stream.writer.write(head + body + b"\n")
        await self._job.stream.writer.drain()

    def _hang_up(self) -> None:
        if self._server:
            self._server.stream.writer.close()
        self._server = None


@cache
def _tls() -> ssl.SSLContext:
    return ssl.create_default_context()
