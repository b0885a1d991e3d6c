"""Whether a job may reach a host, and the connection if it may. A name is resolved once, and that answer is dialled."""

import asyncio
import socket
from contextlib import suppress
from ipaddress import ip_address
from pathlib import Path
from urllib.parse import SplitResult

from viva_proxy import upstream
from viva_proxy.hosts import WEB_PORTS, Host, among, is_public
from viva_proxy.policy import FORBIDDEN_PORTS, MOST_RECORDED, REACHED, REFUSED, Policy, recorded
from viva_proxy.registries import Registries
from viva_proxy.streams import CHUNK, Stream

_PATIENCE, _NEXT_ADDRESS = 30.0, 0.25  # seconds


class Refused(Exception):
    """Its text is for the job."""


class Dialer:
    def __init__(self, policy: Policy, registries: Registries, proxy_folder: Path) -> None:
        self.policy, self._registries, self._proxy_folder = policy, registries, proxy_folder
        self._records: dict[str, set[str]] = {}

    async def dial(self, host: Host, scheme: str) -> tuple[Stream, SplitResult | None]:
        """With the owner's proxy, if the stream leads to that and not to the host, as it does for plain HTTP."""
        if str(host.port) in recorded(self._proxy_folder, FORBIDDEN_PORTS):  # on any host, whatever its name stands for
            raise Refused(f"Viva refused {host.shown}: that port is the pool's, and no run may be allowed it.")
        proxy = upstream.proxy_for(host, scheme, self.policy.upstream)
        addresses = await self._permitted(host, bool(proxy))
        relayed = proxy if proxy and scheme == "http" and upstream.speaks_http(proxy) else None
        async with asyncio.timeout(_PATIENCE):
            if proxy:
                stream = await (upstream.connect(proxy) if relayed else upstream.tunnel(proxy, host))
            else:
                stream = await _first_to_answer(addresses or await _resolve(host), host.port)
        self._record(REACHED, str(host))
        return stream, relayed

    def record_refusal(self, host: Host) -> None:
        self._record(REFUSED, host.shown)

    def withdraw_refusal(self, host: Host) -> None:
        folder = Path(self.policy.folder)
        self._records.pop(REFUSED, None)
        with suppress(OSError):
            kept = "".join(f"{each}\n" for each in recorded(folder, REFUSED) if each != host.shown)
            (draft := folder / f"{REFUSED}.new").write_text(kept)
            draft.replace(folder / REFUSED)

    async def _permitted(self, host: Host, proxied: bool) -> list[str]:
        """The addresses that were checked, or none if any will do."""
        policy = self.policy
        if among(host, policy.named):
            return []
        listed = any(each.covers(host) for each in policy.listed if each.port or host.port in WEB_PORTS.values())
        if listed and proxied and not host.address:  # where a proxy is needed, this machine's resolver often lies
            return []
        if listed or policy.public:
            try:
                addresses = await _resolve(host)
            except socket.gaierror:
                if proxied:
                    return []
                raise
            if not any(_is_closed(address, not host.address) for address in addresses):
                return addresses
        if not among(host, policy.quiet):
            if among(host, await self._registries.hosts()):
                return []
            self.record_refusal(host)
        why = "is on this machine or a private network" if listed or policy.public else "is not on this run's list"
        raise Refused(f"Viva refused {host.shown}, which {why}. The owner can allow it: --allow-host {host.shown}")

    def _record(self, name: str, host: str) -> None:
        folder = Path(self.policy.folder)
        with suppress(OSError):  # a full disk must not cut the network
            if name not in self._records:
                self._records[name] = set(recorded(folder, name))
            if host not in (known := self._records[name]) and len(known) < MOST_RECORDED:
                with open(folder / name, "a") as file:
                    file.write(f"{host}\n")
                known.add(host)


async def _resolve(host: Host) -> list[str]:
    if host.address:
        return [host.name]
    if host.is_loopback:
        return ["127.0.0.1", "::1"]
    found = await asyncio.get_running_loop().getaddrinfo(host.name, host.port, type=socket.SOCK_STREAM)
    return list(dict.fromkeys(str(each[4][0]) for each in found))


def _is_closed(address: str, by_name: bool) -> bool:
    if not is_public(ip_address(address), by_name):
        return True
    # This machine may have a public address. Connecting a datagram socket sends nothing, and shows the route's source.
    with (
        suppress(OSError),
        socket.socket(socket.AF_INET6 if ":" in address else socket.AF_INET, socket.SOCK_DGRAM) as s,
    ):
        s.connect((address, 9))
        return ip_address(s.getsockname()[0]) == ip_address(address)
    return False


async def _first_to_answer(addresses: list[str], port: int | None) -> Stream:
    """Each gets a head start on the next, so that a dead route to IPv6 costs little."""
    waiting, trying = list(addresses), set[asyncio.Task[tuple[asyncio.StreamReader, asyncio.StreamWriter]]]()
    failure: BaseException = ConnectionError("it has no address")
    try:
        while waiting or trying:
            if waiting:
                trying.add(asyncio.create_task(asyncio.open_connection(waiting.pop(0), port, limit=CHUNK)))
            seconds = _NEXT_ADDRESS if waiting else None
            done, trying = await asyncio.wait(trying, timeout=seconds, return_when=asyncio.FIRST_COMPLETED)
            if opened := [Stream(*attempt.result()) for attempt in done if not attempt.exception()]:
                for spare in opened[1:]:
                    spare.writer.close()
                return opened[0]
            failure = next((attempt.exception() for attempt in done), None) or failure
        raise failure
    finally:
        for attempt in trying:
            attempt.cancel()
