"""Feishu and Lark, over their long connection.

The SDK's `FeishuChannel` acknowledges a message before it is handled, and drops old ones. So this uses the WebSocket
client below it, which acknowledges after the handler. That client's own `start` gives up for good on some refusals, and
tells nobody, so this connects by its private names.
"""

import asyncio
import json
import re
from collections.abc import Callable
from typing import Any, NoReturn

import lark_channel
from lark_channel import ws
from lark_channel.api.im.v1.model.create_message_request import CreateMessageRequest
from lark_channel.api.im.v1.model.create_message_request_body import CreateMessageRequestBody
from lark_channel.core.exception import ObtainAccessTokenException
from lark_channel.core.token import TokenManager
from lark_channel.ws.client import loop
from lark_channel.ws.const import AUTH_FAILED, EXCEED_CONN_LIMIT
from lark_channel.ws.exception import ClientException

from vivactl.chat.adapter import TIMEOUT, ServiceError, proxy_for
from vivad.model.fitting import Unit
from vivad.protocol.chat import LONGEST_TEXT, Bot, Received

_TOO_FAST = (230020, 99991400)
_OF_THE_TEXT = (230001, 230022, 230025, 230028)  # invalid, sensitive, too long, or stopped by the company's rules
# Even in a text message Feishu reads tags, Markdown's links and emphasis, and addresses to preview.
_MARKUP = re.compile(r"<(?=/?[A-Za-z])|\](?=\()|\*(?=\*)|~(?=~)|:(?=//)")


class Feishu:
    room = 20_000  # It takes 150 kB, with JSON's escapes twice over.
    unit: Unit = "utf-8"

    def __init__(self, bot: Bot) -> None:
        self._bot, self._proxy = bot, proxy_for(bot.url)
        builder = lark_channel.Client.builder().app_id(bot.app_id).app_secret(bot.token).domain(bot.url)
        self._api = builder.timeout(TIMEOUT).proxy_url(self._proxy).build()

    def check(self) -> None:
        try:
            TokenManager.get_self_tenant_token(self._api.config)
        except ObtainAccessTokenException as error:
            raise ServiceError("token", f"{error.code}: {error.msg}") from None

    def listen(self, store: Callable[[Received], object], connected: Callable[[], object]) -> NoReturn:
        def handle(data: Any) -> None:
            if message := _received(data.event):
                store(message)

        handler = lark_channel.EventDispatcherHandler.builder("", "").register_p2_im_message_receive_v1(handle).build()
        client = ws.Client(
            self._bot.app_id,
            self._bot.token,
            event_handler=handler,
            domain=self._bot.url,
            auto_reconnect=False,
            proxy_url=self._proxy,
            handshake_timeout=TIMEOUT,
        )
        try:
            loop.run_until_complete(_stay_connected(client, connected))
        except ClientException as error:
            if error.code in (EXCEED_CONN_LIMIT, AUTH_FAILED):  # At the handshake, the SDK calls the first the second.
                raise
            raise ServiceError("token", str(error)) from None
        raise ConnectionError("the connection was closed")

    def send(self, chat: str, text: str, key: str) -> str:
        self.check()
        content = json.dumps({"text": _MARKUP.sub("\\g<0>\u200b", text)}, ensure_ascii=False)
        body = CreateMessageRequestBody.builder().receive_id(chat).msg_type("text").content(content).uuid(key).build()
        request = CreateMessageRequest.builder().receive_id_type("chat_id").request_body(body).build()
        response = self._api.im.v1.message.create(request)
        if response.success():
            return str(response.data.message_id)
        detail = f"{response.code}: {response.msg}"
        if response.code in _TOO_FAST:
            raise ServiceError("haste", detail, 1)
        raise ServiceError("message", detail) if response.code in _OF_THE_TEXT else ConnectionError(detail)


async def _stay_connected(client: Any, connected: Callable[[], object]) -> None:
    await client._connect()
    connection, pings = client._conn, asyncio.create_task(client._ping_loop())
    try:
        connected()
        await connection.wait_closed()
    finally:
        pings.cancel()
        await connection.close()


def _received(event: Any) -> Received | None:
    message, sender = event.message, event.sender
    if message.chat_type != "p2p" or sender.sender_type != "user":
        return None
    names = {each.key: f"@{each.name}" for each in message.mentions or ()}
    text = re.sub(r"@_user_\d+", lambda key: names.get(key[0], key[0]), _text(message.message_type, message.content))
    return Received(
        id=message.message_id,
        sender=sender.sender_id.open_id,
        chat=message.chat_id,
        sent_at=int(message.create_time) / 1000,
        text=text[:LONGEST_TEXT],
        reply_to=message.parent_id or None,
    )


def _text(kind: str, content: str) -> str:
    """The app turns a message with a list or a style into a `post`."""
    if kind == "text":
        return str(json.loads(content)["text"])
    if kind != "post":
        return ""
    post = json.loads(content)
    lines = ("".join(map(_words, line)) for line in post["content"])
    return "\n".join([post.get("title") or "", *lines]).strip()


def _words(element: dict[str, str]) -> str:
    text, address = element.get("text") or element.get("user_id") or "", element.get("href")
    return f"{text} ({address})" if address and address != text else text
