"""The way through the owner's own proxy."""

import asyncio
from base64 import b64encode
from collections.abc import Mapping
from contextlib import suppress
from ipaddress import ip_network
from urllib.parse import SplitResult, unquote, urlsplit

from viva_proxy.hosts import WEB_PORTS, Host, parse_host
from viva_proxy.streams import CHUNK, Stream


def proxy_for(host: Host, scheme: str, upstream: Mapping[str, str]) -> SplitResult | None:
    url = upstream.get(scheme) or upstream.get("all")
    if not url or host.is_loopback or any(_exempts(each.strip(), host) for each in upstream.get("no", "").split(",")):
        return None
    return urlsplit(url if "://" in url else f"http://{url}")


def _exempts(entry: str, host: Host) -> bool:
    if host.address:
        with suppress(ValueError):
            return host.address in ip_network(entry, strict=False)
    domain = parse_host(entry.lstrip("*."))
    return entry == "*" or bool(domain and (domain.covers(host) or Host(f"*.{domain.name}", domain.port).covers(host)))


def speaks_http(proxy: SplitResult) -> bool:
    return proxy.scheme in WEB_PORTS


def authorization(proxy: SplitResult) -> bytes | None:
    return b"Basic " + b64encode(b":".join(_login(proxy))) if proxy.username else None


async def connect(proxy: SplitResult) -> Stream:
    port = proxy.port or WEB_PORTS.get(proxy.scheme, 1080)
    return Stream(*await asyncio.open_connection(proxy.hostname, port, ssl=proxy.scheme == "https", limit=CHUNK))


async def tunnel(proxy: SplitResult, host: Host) -> Stream:
    stream = await connect(proxy)
    try:
        await (_ask_http if speaks_http(proxy) else _ask_socks)(stream, proxy, host)
    except BaseException:
        stream.writer.close()
        raise
    return stream


async def _ask_http(stream: Stream, proxy: SplitResult, host: Host) -> None:
    login = f"Proxy-Authorization: {given.decode()}\r\n" if (given := authorization(proxy)) else ""
    stream.writer.write(f"CONNECT {host} HTTP/1.1\r\nHost: {host}\r\n{login}\r\n".encode())
    status = (await stream.reader.readuntil(b"\r\n\r\n"))[9:12]
    if not status.startswith(b"2"):
        raise ConnectionError(f"the owner's proxy answered {int(status)}")


async def _ask_socks(stream: Stream, proxy: SplitResult, host: Host) -> None:
    """RFC 1928, with the login of RFC 1929."""

    async def ask(message: bytes, length: int, *good: int) -> bytes:
        stream.writer.write(message)
        if (answer := await stream.reader.readexactly(length))[1] not in good:
            raise ConnectionError(f"the owner's SOCKS proxy answered {answer[1]}")
        return answer

    def counted(text: bytes) -> bytes:
        return bytes([len(text)]) + text

    if (await ask(b"\5" + counted(b"\0\2" if proxy.username else b"\0"), 2, 0, 2))[1]:
        await ask(b"\1" + b"".join(map(counted, _login(proxy))), 2, 0)
    answer = await ask(b"\5\1\0\3" + counted(host.name.encode()) + (host.port or 0).to_bytes(2), 5, 0)
    await stream.reader.readexactly({1: 3, 4: 15}.get(answer[3], answer[4]) + 2)  # the rest of its own address


def _login(proxy: SplitResult) -> tuple[bytes, bytes]:
    return unquote(proxy.username or "").encode(), unquote(proxy.password or "").encode()
