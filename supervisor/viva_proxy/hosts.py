"""Pure rules: how hosts are written and matched, and which addresses are public."""

import re
from collections.abc import Iterable
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network
from typing import NamedTuple
from urllib.parse import urlsplit

WEB_PORTS = {"http": 80, "https": 443}
# A resolver would read a name that ends in a number, such as 0x7f.1, as an address.
_NAME = re.compile(r"([a-z0-9_][a-z0-9_-]{0,62}\.)*(?!(\d+|0x[0-9a-f]*)\Z)[a-z0-9_][a-z0-9_-]{0,62}", re.ASCII)
_WRITTEN = re.compile(r"(\*\.)?(?:\[([0-9A-Fa-f:.]+)\]|([^:\s]+))(?::([0-9]{1,5}))?")
_STAND_INS = ip_network("198.18.0.0/15")  # Clash and its kind answer every name from here
_NAT64, _GLOBAL_UNICAST = ip_network("64:ff9b::/96"), ip_network("2000::/3")
_PROTOCOL_USE = ip_network("192.0.0.0/24")


class Host(NamedTuple):
    """A name in lower case or an address. In a list, the name may start with `*.` and the port may be left out."""

    name: str
    port: int | None = None

    def __str__(self) -> str:
        name = f"[{self.name}]" if ":" in self.name else self.name
        return f"{name}:{self.port}" if self.port else name

    @property
    def address(self) -> IPv4Address | IPv6Address | None:
        return _address(self.name)

    @property
    def is_loopback(self) -> bool:
        address = self.address
        return address.is_loopback or address.is_unspecified if address else self.name == "localhost"

    @property
    def shown(self) -> str:
        """As the owner would allow it."""
        return self.name if self.port in WEB_PORTS.values() and not (self.address or self.is_loopback) else str(self)

    def covers(self, other: "Host") -> bool:
        same = other.name.endswith(self.name[1:]) if self.name.startswith("*.") else self.name == other.name
        return (same or (self.is_loopback and other.is_loopback)) and self.port in (None, other.port)


def parse_host(text: str, wildcard: bool = False) -> Host | None:
    """`NAME`, `NAME:PORT` or `[IPV6]:PORT`. What it returns is safe to print, and to put in a command."""
    found = _WRITTEN.fullmatch(text) if len(text) <= 260 else None
    if not found or (found[1] and not wildcard) or (found[4] and not 0 < int(found[4]) < 65536):
        return None
    port = int(found[4]) if found[4] else None
    if address := _address(found[2] or found[3]):
        return None if found[1] else Host(str(address), port)
    try:
        name = (found[3] or "").removesuffix(".").encode("idna").decode().lower()
    except UnicodeError:
        return None
    return Host((found[1] or "") + name, port) if _NAME.fullmatch(name) else None


def parse_list(texts: Iterable[str]) -> list[Host]:
    return [host for text in texts if (host := parse_host(text, wildcard=True))]


def host_of(url: str) -> Host | None:
    """Where an http or https URL leads."""
    try:
        parts = urlsplit(url)
    except ValueError:
        return None
    host = parse_host(parts.netloc.rpartition("@")[2]) if parts.scheme in WEB_PORTS else None
    return host and Host(host.name, host.port or WEB_PORTS[parts.scheme])


def hosts_in(text: str) -> list[Host]:
    """Of all the URLs in some text."""
    urls = dict.fromkeys(re.findall(r"""https?://[^\s/"'<>,;|)\\?#]+""", text))
    return list(dict.fromkeys(filter(None, map(host_of, urls))))


def among(host: Host, listed: Iterable[Host]) -> bool:
    return any(each.covers(host) for each in listed)


def is_public(address: IPv4Address | IPv6Address, by_name: bool = False) -> bool:
    """`by_name`: a resolver gave it."""
    if isinstance(address, IPv6Address):
        inner = (
            IPv4Address(int(address) & 0xFFFFFFFF) if address in _NAT64 else address.ipv4_mapped or address.sixtofour
        )
        return is_public(inner, by_name) if inner else address in _GLOBAL_UNICAST and address.is_global
    if address in _STAND_INS:
        return by_name
    return address.is_global and not address.is_multicast and address not in _PROTOCOL_USE


def _address(text: str) -> IPv4Address | IPv6Address | None:
    if not (text[:1].isdigit() or ":" in text):
        return None
    try:
        return ip_address(text)
    except ValueError:
        return None
