"""The owner, each execution and each channel has its own socket, so the socket tells who is calling."""

import difflib
import errno
import sqlite3
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import msgspec
import structlog
import zmq

from viva_supervisor.platform import Platform
from vivad.api.call import Call, Caller, ChannelCaller, Owner, RunCaller
from vivad.api.command import Handler
from vivad.api.gate import Gate
from vivad.api.listener import Listener
from vivad.api.owner_socket import Answer, open_owner_socket
from vivad.api.peers import Peers
from vivad.api.replies import Replies
from vivad.api.run_socket import RunSocket
from vivad.knowledge.private_text import PrivateTextFilter
from vivad.model.errors import VivaError
from vivad.model.execution import Dispatch, Execution
from vivad.model.home import Home
from vivad.model.language import Language
from vivad.protocol.address import MESSAGE_LIMIT, PROTOCOL
from vivad.protocol.channel import Channel
from vivad.runs.plan import Plan
from vivad.runs.run import Run
from vivad.runs.runs import Runs
from vivad.store.language import OwnersLanguage
from vivad.store.store import Store
from vivad.system.component import component

log = structlog.get_logger()
_SEE_PROTOCOL = 'Send {"v": 1, "id": "…", "command": "…", "args": {…}}, as docs/reference/protocol.md describes.'


class Message(msgspec.Struct):
    v: int  #: The protocol's version.
    #: Fresh for each request. A change that is sent again with its id acts once and gets the same reply, across
    #: restarts too. Once that reply is no longer kept, a repeat gets `CONFLICT`.
    id: Annotated[str, msgspec.Meta(min_length=1, max_length=128)]
    command: Annotated[str, msgspec.Meta(max_length=128)]  #: One of the [requests](requests.md).
    args: dict[str, Any] = {}  #: An unknown argument is an error.
    cwd: str | None = None  #: The folder that relative paths, and the default repository, start from.
    #: Such as `zh_CN`. The reply gains `language`, the one to show the owner. Results stay in English.
    locale: Annotated[str, msgspec.Meta(max_length=200)] | None = None


@component
class Server:
    store: Store
    home: Home
    command_table: dict[str, Handler]
    gate: Gate
    peers: Peers
    runs: Runs
    platform: Platform
    language: OwnersLanguage

    def __post_init__(self) -> None:
        self._context: zmq.Context[zmq.Socket[bytes]] = zmq.Context()
        self._context.set(zmq.MAX_SOCKETS, 4096)
        self._replies = Replies(self.store)
        self._listeners: dict[str | None, Listener | RunSocket] = {}  # by dispatch or channel; None is the owner's

    def open(self) -> None:
        self._listeners[None] = self.listen(self.home.socket, partial(self._answer, None))

    def listen(self, path: Path, answer: Answer) -> Listener | RunSocket:
        """As at the owner's socket."""
        return open_owner_socket(self._context, path, self.platform, answer)

    def open_for_channel(self, channel: Channel[Any]) -> Path:
        path = self.home.channels / f"{channel.name}.sock"
        if channel.name not in self._listeners:
            self._listeners[channel.name] = self.listen(path, partial(self._answer, channel))
        return path

    def close_for_channel(self, channel: Channel[Any]) -> None:
        self._shut(channel.name)

    async def open_for_launch(self, plan: Plan) -> None:
        self._shut(plan.execution.dispatch_id)
        self.open_for(plan.execution)

    def open_for(self, execution: Execution) -> None:
        path = execution.socket
        if execution.dispatch_id not in self._listeners and path.parent.exists():
            open_inner = partial(Listener, self._context, answer=partial(self._answer, execution, None))
            self._listeners[execution.dispatch_id] = RunSocket(path, execution.folder / "door", open_inner)

    async def close_for_run(self, run: Run) -> None:
        self._shut(run.execution.dispatch_id)

    def close_for_dropped(self, dispatch: Dispatch, _: object) -> None:
        self.store.after_commit(partial(self._shut, dispatch.id))

    def _shut(self, key: str | None) -> None:
        if listener := self._listeners.pop(key, None):
            listener.close()

    def close(self) -> None:
        for key in list(self._listeners):
            self._shut(key)
        self._context.term()

    async def _caller(self, holder: Execution | Channel[Any] | None, pid: int | None) -> Caller:
        if isinstance(holder, Execution):  # It may call before its launch is on record.
            await self.store.until(lambda: holder.settled or holder.id in self.runs.live)
            return RunCaller(holder)
        caller = await self.peers.caller_of(pid)
        return ChannelCaller(holder) if holder and isinstance(caller, Owner) else caller

    async def _answer(self, holder: Execution | Channel[Any] | None, pid: int | None, frame: zmq.Frame) -> bytes:
        reply: dict[str, object] = {"v": PROTOCOL, "id": None}
        try:
            message = _decode(frame)
            reply["id"] = message.id
            caller = await self._caller(holder, pid)
            try:
                result = await self._serve(caller, message)
            finally:  # afterwards, since a request may wait while the setting changes
                if message.locale is not None:
                    reply["language"] = self._language_for(caller, message.locale)
            if isinstance(caller, RunCaller):
                result = await PrivateTextFilter(self.store, caller.execution).answer(
                    msgspec.json.decode(msgspec.json.encode(result))
                )
            return msgspec.json.encode(reply | {"result": result})
        except Exception as raised:
            error = _explained(raised)
        details = {"code": error.code, "message": _encodable(error.message), "hint": _encodable(error.hint)}
        return msgspec.json.encode(reply | {"error": details})

    def _language_for(self, caller: Caller, locale: str) -> Language:
        if isinstance(caller, RunCaller):
            return "en"
        return self.language.at_terminal(locale) if locale and isinstance(caller, Owner) else self.language.current

    async def _serve(self, caller: Caller, message: Message) -> object:
        if message.v != PROTOCOL:
            hint = "If Viva was just upgraded, run `vivactl daemon restart`."
            raise VivaError("INVALID", f"this daemon speaks protocol {PROTOCOL}, not {message.v}", hint)
        handler = self.command_table.get(message.command)
        if handler is None:
            like = difflib.get_close_matches(message.command, self.command_table, 1) or ["commands"]
            raise VivaError("USAGE", f"there is no command {message.command!r}", f"Try `{like[0]}`.")
        call = Call(self.store, self.runs, caller, message.cwd)
        act = partial(self.gate.perform, call, handler, message.args)
        if handler.command.changes:
            return await self._replies.once(call, message.id, [message.command, message.args], act)
        return await act()


def _decode(frame: zmq.Frame) -> Message:
    if len(frame) > MESSAGE_LIMIT:
        raise VivaError("TOO_LARGE", f"a request may be {MESSAGE_LIMIT >> 20} MiB at most", "Send it in parts.")
    try:
        return msgspec.json.decode(frame.buffer, type=Message)
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise VivaError("INVALID", f"the request is malformed: {error}", _SEE_PROTOCOL) from None


def _explained(error: Exception) -> VivaError:
    if isinstance(error, VivaError):
        return error
    if isinstance(error, OverflowError):
        return VivaError("INVALID", "a number is too large", "Give one below 2^63.")
    if isinstance(error, OSError) and error.errno == errno.ENAMETOOLONG:
        return VivaError("INVALID", "a path is too long", "Give a shorter one.")
    log.error("request.failed", exc_info=error)
    if isinstance(error, OSError | sqlite3.OperationalError):
        return VivaError("UNAVAILABLE", str(error), "Check the free disk space and `vivactl doctor`, then try again.")
    return VivaError("INTERNAL", f"{type(error).__name__}: {error}", "This is a bug; see `vivactl daemon logs`.")


def _encodable(text: str) -> str:
    """An error may quote a file name that is not UTF-8."""
    return text.encode(errors="replace").decode()
