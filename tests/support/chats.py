"""Feishu and Telegram, as far as a bot needs them, on loopback. Each is its own proxy too, for itself alone."""

import itertools
import json
import select
import socket
import ssl
import subprocess
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace
from urllib.parse import parse_qsl, urlsplit

from support.harness import until

OWNER, STRANGER = 1001, 666
HOST = "chat.invalid"  # which only the stub's proxy can reach


def certificate(folder):
    """The file, and a server's context."""
    file, key, names = folder / "certificate.pem", folder / "key.pem", f"subjectAltName=DNS:{HOST},IP:127.0.0.1"
    make = "openssl req -x509 -newkey rsa:2048 -nodes -days 1 -subj /CN=stub -addext"
    subprocess.run([*make.split(), names, "-out", file, "-keyout", key], check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(file, key)
    return file, context


class _Handler(BaseHTTPRequestHandler):
    def handle(self):
        with suppress(OSError):
            if not isinstance(self.connection, ssl.SSLSocket) and self.connection.recv(1, socket.MSG_PEEK) == b"\5":
                return self._socks()
            return super().handle()

    def do_POST(self):
        stub, body = self.server.stub, self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
        stub.proxied.add(self.path.startswith("http://"))
        status, answer = (502, {}) if stub.down else stub.serve(urlsplit(self.path).path, body, self.headers)
        with suppress(OSError):
            self.send_response(status)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps(answer).encode())

    def do_CONNECT(self):
        self._tunnel("http", *self.path.split(":"), b"HTTP/1.0 200 Connection established\r\n\r\n")

    def _socks(self):
        read = self.rfile.read
        read(read(2)[1])
        self.wfile.write(b"\5\0")
        host = read(read(1)[0]).decode() if read(4)[3] == 3 else socket.inet_ntoa(read(4))
        self._tunnel("socks5", host, int.from_bytes(read(2)), b"\5\0\0\1" + bytes(6))

    def _tunnel(self, kind, host, port, answer):
        stub = self.server.stub
        assert host in (HOST, "127.0.0.1") and int(port) in stub.ports
        stub.tunnels.append((kind, int(port)))
        with socket.create_connection(("127.0.0.1", int(port))) as far, suppress(OSError):
            self.wfile.write(answer)
            other = {far: self.connection, self.connection: far}
            while data := (ready := select.select(list(other), [], [])[0][0]).recv(65536):
                other[ready].sendall(data)

    def log_message(self, *_):
        pass


class _Service:
    def __init__(self, tls=None, host="127.0.0.1"):
        self.sent, self.pending, self.proxied, self.tunnels = [], [], set(), []
        self.down = self.mute = False  # all fails; sending fails
        self.changed, self.numbers, self.heard = threading.Condition(), itertools.count(1), 0
        self.servers, self.ports = [], []
        self.url = self.proxy = f"http://127.0.0.1:{self._listen(None)}"
        if tls:
            self.url = f"https://{host}:{self._listen(tls)}"

    def _listen(self, tls):
        server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        server.stub = self
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True, do_handshake_on_connect=False)
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        self.servers.append(server)
        self.ports.append(server.server_port)
        return server.server_port

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.go_down()
        for server in self.servers:
            server.shutdown()
            server.server_close()

    def go_down(self):
        with self.changed:
            self.down = True
            self.changed.notify_all()

    def deliver(self, message):
        with self.changed:
            self.pending.append((next(self.numbers), message))
            self.changed.notify_all()
        return message

    def hear(self):
        """The bot's next message."""
        until(lambda: len(self.sent) > self.heard, 60)
        self.heard += 1
        return self.sent[self.heard - 1]

    def talk(self, text, **how):
        self.say(text, **how)
        return self.hear().text


class Telegram(_Service):
    name, arguments, token = "telegram", (), "4242:the-Token_of-the-stub"
    polls = 0  # that brought something

    def say(self, text, sender=OWNER, group=False, reply_to=None, age=0, **more):
        chat = {"id": -5, "type": "group"} if group else {"id": sender, "type": "private"}
        message = {"message_id": next(self.numbers), "date": int(time.time() - age), "chat": chat, "text": text}
        message |= {"from": {"id": sender, "is_bot": False, "first_name": "Ann"}, **more}
        if reply_to:
            message["reply_to_message"] = {"message_id": reply_to.id, "date": 1, "chat": chat}
        return self.deliver({"message": message})

    def serve(self, path, body, headers):
        _, bot, method = path.split("/")
        given = dict(parse_qsl(body))
        if bot != f"bot{self.token}":
            return 401, {"ok": False, "description": f"Unauthorized: {path}"}
        if method == "getMe":
            return 200, {"ok": True, "result": {"id": 4242, "is_bot": True, "first_name": "Viva"}}
        if method == "getUpdates":
            with self.changed:
                self.pending = [each for each in self.pending if each[0] >= int(given.get("offset", 0))]
                self.changed.wait_for(lambda: self.pending or self.down, float(given["timeout"]))
                self.polls += bool(self.pending)
                return 200, {"ok": True, "result": [{"update_id": id, **each} for id, each in self.pending]}
        if self.mute:
            return 502, {}
        if len(given["text"].encode("utf-16-le")) > 2 * 4096 or "CENSORED" in given["text"]:
            return 400, {"ok": False, "description": "Bad Request: message is too long"}
        plain = "parse_mode" not in given and json.loads(given["link_preview_options"])["is_disabled"]
        id, chat = next(self.numbers), int(given["chat_id"])
        self.sent.append(SimpleNamespace(id=id, to=chat, text=given["text"], plain=plain))
        return 200, {"ok": True, "result": {"message_id": id, "date": 1, "chat": {"id": chat, "type": "private"}}}


class Feishu(_Service):
    name, arguments, token = "feishu", ("--app-id", "cli_stub"), "theSecretOfTheStub42"
    key = "keyOfTheConnection"
    access, stumbles = "t-stub", False  # the token that it gives out; it fails to give one

    def __init__(self, tls=None, host="127.0.0.1"):
        from websockets.sync.server import serve

        super().__init__(tls, host)
        self.crowded = False  # the app has all the connections that it may have
        self.sockets = serve(self._push, "127.0.0.1", 0, process_request=self._admit, ssl=tls)
        self.ports.append(self.sockets.socket.getsockname()[1])
        self.address = f"{'wss' if tls else 'ws'}://{host}:{self.ports[-1]}/ws/v2"
        threading.Thread(target=self.sockets.serve_forever, daemon=True).start()

    def __exit__(self, *_):
        super().__exit__()
        self.sockets.shutdown()

    def say(self, text, sender=OWNER, group=False, reply_to=None, age=0, **more):
        message = {
            "message_id": f"om_{next(self.numbers)}",
            "parent_id": reply_to and reply_to.id,
            "create_time": str(int((time.time() - age) * 1000)),
            "chat_id": "oc_5" if group else f"oc_{sender}",
            "chat_type": "group" if group else "p2p",
            "message_type": "text",
            "content": json.dumps({"text": text}),
        }
        who = {"sender_id": {"open_id": f"ou_{sender}"}, "sender_type": "user"}
        return self.deliver({"sender": who, "message": message | more})

    def serve(self, path, body, headers):
        given = json.loads(body)
        if path == "/callback/ws/endpoint":
            url = f"{self.address}?device_id=1&service_id=1&ticket={self.key}"
            known = given["AppSecret"] == self.token
            return 200, {"code": 0, "data": {"URL": url}} if known else {"code": 1000040345, "msg": "invalid secret"}
        if path == "/open-apis/auth/v3/tenant_access_token/internal":
            if self.stumbles:
                return 200, {"code": 2200, "msg": "Internal Error"}
            granted = {"code": 0, "tenant_access_token": self.access, "expire": 7200}
            return 200, granted if given["app_secret"] == self.token else {"code": 10014, "msg": "app secret invalid"}
        assert path == "/open-apis/im/v1/messages"
        if headers["Authorization"] != f"Bearer {self.access}":
            return 400, {"code": 99991663, "msg": "Invalid access token for authorization."}
        text, id = json.loads(given["content"])["text"], f"om_{given['uuid']}"
        if self.mute or "CENSORED" in text:
            return 400, {"code": 230020 if self.mute else 230022, "msg": "no"}
        if id not in [each.id for each in self.sent]:
            plain = given["msg_type"] == "text" and not any(mark in text for mark in ("<at", "](", "**", "://"))
            self.sent.append(SimpleNamespace(id=id, to=int(given["receive_id"][3:]), text=text, plain=plain))
        return 200, {"code": 0, "data": {"message_id": id}}

    def _admit(self, connection, request):
        if not self.crowded:
            return None
        refusal = connection.respond(400, "")
        refusal.headers.update(
            {"handshake-status": "514", "handshake-msg": "too many", "handshake-autherrcode": "1000040350"}
        )
        return refusal

    def _push(self, connection):
        """An event stays pending until it is acknowledged as handled."""
        from lark_channel.ws.pb.pbbp2_pb2 import Frame
        from websockets import ConnectionClosed

        with suppress(ConnectionClosed):
            while not self.down and connection.close_code is None:
                with self.changed:
                    if not self.changed.wait_for(lambda: self.pending, 0.1):
                        continue
                    entry = number, event = self.pending[0]
                header = {"event_id": str(number), "event_type": "im.message.receive_v1"}
                payload = json.dumps({"schema": "2.0", "header": header, "event": event}).encode()
                frame = Frame(SeqID=number, LogID=0, service=1, method=1, payload=payload)
                for key, value in {"type": "event", "message_id": "m", "trace_id": "t", "sum": "1", "seq": "0"}.items():
                    frame.headers.add(key=key, value=value)
                connection.send(frame.SerializeToString())
                while (answer := Frame.FromString(connection.recv())).method != 1:
                    pass
                if json.loads(answer.payload)["code"] == 200:
                    self.pending.remove(entry)
