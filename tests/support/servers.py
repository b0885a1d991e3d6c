"""Small servers that note who called. As a program: `python servers.py FOLDER` serves port 80 until stdin ends."""

import socket
import sys
import threading
from contextlib import contextmanager, suppress
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.request import HTTPCookieProcessor, ProxyHandler, build_opener


class _Handler(SimpleHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self):
        self.server.seen.append((self.path, self.headers))
        if self.server.log:
            with self.server.log.open("a") as log:
                log.write(f"{self.connection.getsockname()[0]} {self.path}\n")
        if self.path.startswith("/files/"):
            return super().do_GET()
        slow = self.path == "/slow"
        self.send_response(200)
        self.send_header("Content-Length", "6")
        self.end_headers()
        self.wfile.write(b"hel")
        if slow:
            self.server.release.wait(90)
        self.wfile.write(b"lo\n")
        return None

    def do_CONNECT(self):
        """As the owner's proxy: it answers the tunnel's one request itself."""
        self.server.seen.append((f"CONNECT {self.path}", self.headers))
        self.send_response(200)
        self.end_headers()
        self.close_connection = False

    def log_message(self, *_):
        pass


@contextmanager
def web_server(address="127.0.0.1", port=0, folder=None, log=None):
    with ThreadingHTTPServer((address, port), partial(_Handler, directory=folder)) as server:
        server.seen, server.release, server.log, server.port = [], threading.Event(), log, server.server_address[1]
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        yield server
        server.release.set()
        server.shutdown()


def fetch(port):
    """What a server on loopback answers, or nothing."""
    with suppress(OSError), socket.create_connection(("127.0.0.1", port), 10) as connection:
        connection.sendall(b"GET / HTTP/1.0\r\n\r\n")
        return connection.makefile("rb").read().decode()
    return ""


def page_at(url):
    """As a new browser gets it, with cookies and redirects. Nothing, if it is refused."""
    with suppress(OSError), build_opener(ProxyHandler({}), HTTPCookieProcessor()).open(url) as response:
        return response.read().decode()
    return ""


if __name__ == "__main__":
    with web_server("", 80, sys.argv[1], Path(sys.argv[1], "seen")):
        print("ready", flush=True)
        sys.stdin.read()
