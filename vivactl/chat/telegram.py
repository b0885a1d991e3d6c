"""Telegram, by long polling. It keeps a message for a day, until a later request confirms it."""

import asyncio
import time
from collections.abc import Callable, Coroutine, Iterable, Sequence
from datetime import timedelta
from typing import Any, NoReturn, TypeVar

import httpx
import telegram
from msgspec.structs import replace
from telegram.error import BadRequest, InvalidToken, RetryAfter
from telegram.request import HTTPXRequest

from vivactl.chat.adapter import TIMEOUT, ServiceError
from vivactl.chat.network import proxy_for, trust
from vivad.model.fitting import Unit, size
from vivad.protocol.chat import LONGEST_TEXT, Bot, Received

T = TypeVar("T")
_POLL = 50  # seconds
# An app sends a long text as several messages. It may cut each at a line's end, well before the limit.
_SHORTEST_PART = 2048
_NEXT_PART = 2  # seconds
# The app takes these marks out of what is typed, so that `__init__.py` arrives as `init.py` with a style.
_MARKS = {"bold": "**", "italic": "__", "strikethrough": "~~", "spoiler": "||", "code": "`", "pre": "\n```\n"}


class Telegram:
    room = 4096
    unit: Unit = "utf-16-le"

    def __init__(self, bot: Bot) -> None:
        self._listener, self._sender = _Connection(bot), _Connection(bot)

    def check(self) -> None:
        self._listener.run(self._listener.api.get_me())

    def listen(self, store: Callable[[Received], object], connected: Callable[[], object]) -> NoReturn:
        offset, seconds = None, 0  # The first answer comes at once, and shows that it works.
        while True:
            updates, known = self._updates(offset, seconds), 0
            connected()
            while any(_may_go_on(message) for message in _messages(updates[known:])[-1:]):
                time.sleep(_NEXT_PART)
                updates, known = self._updates(offset, 0), len(updates)
            for message in joined(_messages(updates)):
                store(message)
            # After a quiet week the numbers start anywhere, so an old offset could confirm what was never seen.
            offset, seconds = updates[-1].update_id + 1 if updates else None, _POLL

    def send(self, chat: str, text: str, key: str) -> str:
        no_preview = telegram.LinkPreviewOptions(is_disabled=True)
        return str(self._sender.run(self._sender.api.send_message(chat, text, link_preview_options=no_preview)).id)

    def _updates(self, offset: int | None, seconds: int) -> Sequence[telegram.Update]:
        request = self._listener.api.get_updates(offset, timeout=seconds, allowed_updates=["message"])
        return self._listener.run(request)


def joined(parts: Iterable[Received]) -> list[Received]:
    """Else a task would start on half of its text, and the other half might read as a command."""
    messages: dict[str, Received] = {}
    latest: dict[str, tuple[str, Received]] = {}  # by chat, the id of its last message and that one's last part
    for part in parts:
        id, before = latest.get(part.chat, (part.id, None))
        if before and _continues(part, before):
            cut = "" if size(before.text, Telegram.unit) >= Telegram.room else "\n"
            messages[id] = replace(messages[id], text=f"{messages[id].text}{cut}{part.text}"[:LONGEST_TEXT])
        else:
            id = f"{part.chat} {part.id}"
            messages[id] = part
        latest[part.chat] = id, part
    return list(messages.values())


def _continues(part: Received, before: Received) -> bool:
    at_once = part.id != before.id and part.sent_at - before.sent_at <= _NEXT_PART
    return _may_go_on(before) and at_once and bool(part.text) and part.reply_to in (None, before.reply_to)


def _may_go_on(message: Received) -> bool:
    return size(message.text, Telegram.unit) >= _SHORTEST_PART


class _Connection:
    """For one thread."""

    def __init__(self, bot: Bot) -> None:
        transport = httpx.AsyncHTTPTransport(verify=trust(), proxy=proxy_for(bot.url))
        request = HTTPXRequest(
            read_timeout=TIMEOUT, write_timeout=TIMEOUT, connect_timeout=TIMEOUT, httpx_kwargs={"transport": transport}
        )
        self.api = telegram.Bot(bot.token, base_url=f"{bot.url}/bot", request=request, get_updates_request=request)
        self._loop = asyncio.new_event_loop()

    def run(self, request: Coroutine[Any, Any, T]) -> T:
        try:
            return self._loop.run_until_complete(request)
        except InvalidToken as error:
            raise ServiceError("token", error.message) from None
        except BadRequest as error:
            raise ServiceError("message", error.message) from None
        except RetryAfter as error:
            pause = error.retry_after
            seconds = pause.total_seconds() if isinstance(pause, timedelta) else pause
            raise ServiceError("haste", error.message, seconds) from None


def _messages(updates: Sequence[telegram.Update]) -> list[Received]:
    return list(filter(None, (_received(update.message) for update in updates)))  # and not `edited_message`


def _received(message: telegram.Message | None) -> Received | None:
    if not (message and message.chat.type == "private" and message.from_user and not message.from_user.is_bot):
        return None
    return Received(
        id=str(message.id),
        sender=str(message.from_user.id),
        chat=str(message.chat.id),
        sent_at=message.date.timestamp(),
        text="" if message.forward_origin else _as_typed(message),  # What is forwarded is somebody else's words.
        reply_to=str(message.reply_to_message.id) if message.reply_to_message else None,
    )


def _as_typed(message: telegram.Message) -> str:
    """With its marks, and the address behind a link. A command or a code that is styled as a whole stays bare."""
    text, additions = (message.text or "").encode(Telegram.unit, "surrogatepass"), []
    for number, entity in enumerate(message.entities):
        start, end = 2 * entity.offset, 2 * (entity.offset + entity.length)
        if entity.url:
            additions.append((end, -number, f" ({entity.url})"))
        elif entity.type in _MARKS and (start, end) != (0, len(text)):
            additions += [(start, number + 1, _MARKS[entity.type]), (end, -number, _MARKS[entity.type])]
    for place, _, addition in sorted(additions, reverse=True):
        text = text[:place] + addition.encode(Telegram.unit) + text[place:]
    return text.decode(Telegram.unit, "replace")[:LONGEST_TEXT]
