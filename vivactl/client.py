"""The client side of the protocol."""

import json
import os
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from types import UnionType
from typing import TYPE_CHECKING, Any, cast, get_args

import zmq

from vivad.model.home_paths import home_folder, machines_folder, owner_socket
from vivad.model.language import english, language_of, locale_of, retold, use_language
from vivad.protocol.address import MESSAGE_LIMIT, PROTOCOL, short_path

if TYPE_CHECKING:  # `vivactl status` imports no declaration, and so no msgspec
    from vivad.protocol.command import Args, Command, Reply

Record = dict[str, Any]  # as the daemon answers

NOT_RUNNING, UNREACHED = "DAEMON_NOT_RUNNING", "MACHINE_UNREACHABLE"
PATIENCE, LONG_PATIENCE = 10, 60  # seconds
HANDSHAKE = 5.0  # seconds
_GONE = zmq.EVENT_CLOSED | zmq.EVENT_DISCONNECTED | zmq.EVENT_CONNECT_RETRIED
_reader: dict[str, str] = {}  # what each request says of who will read the answer
Relay = Callable[[str, str | None, Record, float], Any]  # given a command, its id and arguments, and the patience
_relay: Relay | None = None
_chosen = False


def relay_through(relay: Relay | None) -> None:
    """From now on it takes the requests of every client that names no socket. None chooses this machine alone."""
    global _relay, _chosen
    _relay, _chosen = relay, True


@contextmanager
def own_daemon() -> Iterator[None]:
    before = _relay
    relay_through(None)
    try:
        yield
    finally:
        relay_through(before)


def covers_machines() -> bool:
    """Whether `status` and the report are to ask other machines too."""
    folder = machines_folder(home_folder())
    return not (_chosen or "VIVA_SOCKET" in os.environ) and os.path.isdir(folder) and bool(os.listdir(folder))


def follow_owners_language(at_terminal: bool = True) -> None:
    """From now on `tr` speaks the language that the latest reply named. At a terminal, this process's locale counts."""
    _reader["locale"] = locale_of(os.environ) if at_terminal else ""
    use_language(language_of(locale_of(os.environ)) or "en")


class Refusal(Exception):
    """An error for the user: the daemon's, or the client's own."""

    def __init__(self, code: str, message: str, hint: str) -> None:
        super().__init__(message)
        self.code, self.message, self.hint = code, message, hint

    def told(self, joint: str = "\n") -> str:
        return f"{retold(self.message)}{joint}{retold(self.hint)}"


class Client:
    """Blocking, and for one thread. If the daemon dies mid-request, it asks the next one for `patience` seconds."""

    def __init__(self, socket: str | None = None, patience: float = PATIENCE) -> None:
        self.path = socket or os.environ.get("VIVA_SOCKET") or owner_socket(home_folder())
        #: $VIVA_PATIENCE: In a run elsewhere in the pool, the seconds for which `vivactl` waits out a cut link.
        if not socket and (longer := os.environ.get("VIVA_PATIENCE", "")).isdecimal():
            patience = max(patience, int(longer))
        self.patience, self.cwd, self.sets_language, self.handshake = patience, _cwd, True, HANDSHAKE
        self._relay = None if socket else _relay
        self.greeted = False  # on the latest connection
        self.met = "VIVA_SOCKET" in os.environ  # A run has had a daemon, so a restart is worth waiting for.
        self._link: tuple[zmq.Socket[bytes], zmq.Poller, ExitStack] | None = None

    def __enter__(self) -> "Client":
        return self

    def __exit__(self, *details: object) -> None:
        self.close()

    def ask(self, command: "Command[Args, Reply]", args: "Args | None" = None, id: str | None = None) -> "Reply":
        from msgspec import to_builtins

        return typed(command, self.call(command.name, id, **to_builtins(args or {})))

    def call(self, command: str, id: str | None = None, /, **args: object) -> Any:
        """An argument that is None is left out. A change that is asked for twice under one `id` is made once."""
        given = {name: value for name, value in args.items() if value is not None}
        if self._relay:
            return self._relay(command, id, given, self.patience)
        id = id or os.urandom(12).hex()
        request = _encode({"v": PROTOCOL, "id": id, "command": command, "args": given, "cwd": self.cwd(), **_reader})
        asked, deadline = time.monotonic(), None
        # The id stays the same, so a daemon that has already acted on it only repeats its reply.
        while (reply := self._exchange(request, id)) is None:
            self.close()
            deadline = deadline or time.monotonic() + self.patience
            if not self.met or time.monotonic() >= deadline:
                raise self._not_running(silent=not self.met and time.monotonic() - asked >= HANDSHAKE - 1)
            time.sleep(0.05)
        if "language" in reply and self.sets_language:
            use_language(reply["language"])
        if "error" in reply:
            raise Refusal(**reply["error"])
        return reply["result"]

    def close(self) -> None:
        if self._link:
            self._link[2].close()
            self._link = None

    def _exchange(self, request: bytes, id: str) -> dict[str, Any] | None:
        if not self._link and not os.path.exists(self.path):
            return None
        socket, poller, _ = self._link = self._link or self._connect()
        try:
            socket.send(request, zmq.NOBLOCK)
        except zmq.Again:
            return None
        while True:
            ready = [each for each, _ in poller.poll()]
            if socket in ready or (ready and socket.poll(0)):
                reply: dict[str, Any] = json.loads(socket.recv())
                self.met = True
                if reply["id"] in (id, None):  # else it answers a call that was interrupted
                    return reply
            elif int.from_bytes(ready[0].recv_multipart()[0][:2], "little") & _GONE:
                return None
            else:
                self.met = self.greeted = True

    def _connect(self) -> "tuple[zmq.Socket[bytes], zmq.Poller, ExitStack]":
        stack, self.greeted = ExitStack(), False
        socket: zmq.Socket[bytes] = zmq.Context.instance().socket(zmq.DEALER)
        stack.callback(socket.close, 0)
        # Never reconnect unseen, or a request that was reported as failed could still be delivered later.
        socket.setsockopt(zmq.RECONNECT_IVL, -1)
        socket.setsockopt(zmq.HANDSHAKE_IVL, int(self.handshake * 1000))
        monitor = socket.get_monitor_socket(_GONE | zmq.EVENT_HANDSHAKE_SUCCEEDED, f"inproc://{os.urandom(8).hex()}")
        stack.callback(monitor.close, 0)
        stack.callback(socket.disable_monitor)
        socket.connect(f"ipc://{stack.enter_context(short_path(self.path))}")
        poller = zmq.Poller()
        poller.register(socket, zmq.POLLIN)
        poller.register(monitor, zmq.POLLIN)
        return socket, poller, stack

    def _not_running(self, silent: bool) -> Refusal:
        if silent:
            return Refusal(
                NOT_RUNNING,
                english("the daemon is there but does not answer"),
                english("Try `vivactl daemon restart`."),
            )
        if os.environ.get("VIVA_SOCKET"):
            return Refusal(NOT_RUNNING, english("the daemon is not running"), english("Try again in a minute."))
        message = english(f"the daemon is not running for {os.path.dirname(self.path)}")
        return Refusal(NOT_RUNNING, message, english("Start it with `vivactl daemon start`."))


def ask(command: "Command[Args, Reply]", args: "Args | None" = None) -> "Reply":
    with Client() as client:
        return client.ask(command, args)


def typed(command: "Command[Any, Reply]", sent: object) -> "Reply":
    """Of a union, the first kind that fits."""
    import msgspec

    for kind in get_args(command.reply) if isinstance(command.reply, UnionType) else [command.reply]:
        try:
            return cast("Reply", msgspec.convert(sent, kind))
        except msgspec.ValidationError as error:
            cause = str(error)
    raise unknown_form(command.name, cause)


def unknown_form(command: str, cause: str) -> Refusal:
    from vivactl.text import pasteable

    message = f"the daemon answered `{command}` in a form that this client does not know: {cause}"
    return Refusal(
        "INTERNAL", message, pasteable("Both need the same Viva. After an upgrade, run `vivactl daemon restart`.")
    )


def call(command: str, /, **args: object) -> Any:
    with Client() as client:
        return client.call(command, **args)


def _encode(request: object) -> bytes:
    try:
        encoded = json.dumps(request, ensure_ascii=False, allow_nan=False).encode()
    except UnicodeEncodeError:
        raise Refusal("INVALID", "an argument or a path is not valid UTF-8", "Convert it to UTF-8.") from None
    except ValueError:
        raise Refusal("INVALID", "a number is not finite", "Give an ordinary number.") from None
    if len(encoded) > MESSAGE_LIMIT:
        raise Refusal("TOO_LARGE", f"a request may be {MESSAGE_LIMIT >> 20} MiB at most", "Send it in parts.")
    return encoded


def _cwd() -> str | None:
    try:
        return os.getcwd()
    except FileNotFoundError:
        return None
