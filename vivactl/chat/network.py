"""One choice of proxy and of certificates for the SDKs' libraries, which each read the environment in their own way."""

import os
import socket
import ssl
from urllib.parse import unquote, urlsplit

from python_socks import ProxyType
from python_socks.sync import Proxy
from requests.certs import where  # type: ignore[attr-defined]
from requests.utils import get_environ_proxies, select_proxy

_AUTHORITIES = ("REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "SSL_CERT_FILE", "SSL_CERT_DIR")
_SCHEMES = {"socks": "socks5h", "socks5": "socks5h"}  # The proxy looks the name up, since here it may be blocked.
_TUNNELS = {"http": ProxyType.HTTP, "socks5h": ProxyType.SOCKS5}


def proxy_for(url: str) -> str | None:
    url = url.replace("ws", "http", 1) if url.startswith("ws") else url
    proxy = select_proxy(url, get_environ_proxies(url))
    if not proxy:
        return None
    scheme, _, rest = proxy.rpartition("://")
    return f"{_SCHEMES.get(scheme.lower(), scheme.lower() or 'http')}://{rest}"


def tunnel(proxy: str, url: str, seconds: float) -> socket.socket | None:
    """For a WebSocket, whose library refuses a proxy that answers in HTTP/1.0. None: it must use this kind itself."""
    near, far = urlsplit(proxy), urlsplit(url)
    if near.scheme not in _TUNNELS:
        return None
    login = unquote(near.username or ""), unquote(near.password or "")
    way = Proxy(_TUNNELS[near.scheme], near.hostname or "", near.port or 80, *login, rdns=True)
    return way.connect(far.hostname or "", far.port or (443 if far.scheme == "wss" else 80), seconds)


def authorities() -> str:
    """The file or folder that the owner named, or else the system's, which some Pythons for macOS lack."""
    system = ssl.get_default_verify_paths().cafile
    return next(filter(None, [*map(os.environ.get, _AUTHORITIES), system]), where())


def trust() -> ssl.SSLContext:
    place = authorities()
    if not os.path.exists(place):
        raise FileNotFoundError(f"the daemon's environment names certificates in {place}, which does not exist")
    return (
        ssl.create_default_context(capath=place) if os.path.isdir(place) else ssl.create_default_context(cafile=place)
    )
