"""Feishu and Lark, over their long connection.

The SDK's `FeishuChannel` acknowledges a message before it is handled, and drops old ones. So this uses the WebSocket
client below it, which acknowledges after the handler. That client's own `start` gives up for good on some refusals, and
tells nobody, and cannot be given a tunnel or certificates, so this connects by its private names.
"""

import asyncio
import json
import os
import re
from collections.abc import Callable
from typing import Any, NoReturn
from urllib.parse import parse_qs, urlsplit

import lark_channel
import websockets
from lark_channel import ws
from lark_channel.api.im.v1.model.create_message_request import CreateMessageRequest
from lark_channel.api.im.v1.model.create_message_request_body import CreateMessageRequestBody
from lark_channel.core.cache import LocalCache
from lark_channel.core.exception import ObtainAccessTokenException
from lark_channel.core.token import TokenManager
from lark_channel.ws.client import loop
from lark_channel.ws.const import HEADER_HANDSHAKE_MSG, HEADER_HANDSHAKE_STATUS, SERVICE_ID
from lark_channel.ws.exception import ClientException

from vivactl.chat.adapter import TIMEOUT, ServiceError
from vivactl.chat.network import authorities, proxy_for, trust, tunnel
from vivad.model.fitting import Unit
from vivad.protocol.chat import LONGEST_TEXT, Bot, Received

# A wrong App ID or App Secret, as the token's route says it, and as the connection's does.
_OF_THE_LOGIN = (10003, 10014, 10015, 1000040344, 1000040345, 1000040346)
_TOO_FAST = (230020, 99991400)
_OF_THE_TEXT = (230001, 230022, 230025, 230028)  # invalid, sensitive, too long, or stopped by the company's rules
# Even in a text message Feishu reads tags, Markdown's links and emphasis, and addresses to preview.
_MARKUP = re.compile(r"<(?=/?[A-Za-z])|\](?=\()|\*(?=\*)|~(?=~)|:(?=//)")


class Feishu:
    room = 20_000  # It takes 150 kB, with JSON's escapes twice over.
    unit: Unit = "utf-8"

    def __init__(self, bot: Bot) -> None:
        self._bot, self._proxy, self._trust = bot, proxy_for(bot.url), trust()
        os.environ["REQUESTS_CA_BUNDLE"] = authorities()  # The SDK has no argument for it.
        builder = lark_channel.Client.builder().app_id(bot.app_id).app_secret(bot.token).domain(bot.url)
        self._api = builder.timeout(TIMEOUT).proxy_url(self._proxy).build()

    def check(self) -> None:
        try:
            TokenManager.get_self_tenant_token(self._api.config)
        except ObtainAccessTokenException as error:
            raise _failure(error.code, error.msg) from None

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
        )
        try:
            url = client._get_conn_url(timeout=TIMEOUT)
            loop.run_until_complete(self._stay_connected(client, url, connected))
        except ClientException as error:
            raise _failure(error.code, error.args[0]) from None
        except websockets.InvalidStatus as error:
            code, cause = map(error.response.headers.get, (HEADER_HANDSHAKE_STATUS, HEADER_HANDSHAKE_MSG))
            raise ConnectionError(f"{code}: {cause}" if cause else str(error)) from None
        raise ConnectionError("the connection was closed")

    def send(self, chat: str, text: str, key: str) -> str:
        self.check()
        content = json.dumps({"text": _MARKUP.sub("\\g<0>\u200b", text)}, ensure_ascii=False)
        body = CreateMessageRequestBody.builder().receive_id(chat).msg_type("text").content(content).uuid(key).build()
        request = CreateMessageRequest.builder().receive_id_type("chat_id").request_body(body).build()
        response = self._api.im.v1.message.create(request)
        if response.success():
            return str(response.data.message_id)
        failure = _failure(response.code, response.msg)
        if not isinstance(failure, ServiceError):  # The access token may have ended early, and the SDK would keep it.
            TokenManager.cache = LocalCache()
        raise failure

    async def _stay_connected(self, client: Any, url: str, connected: Callable[[], object]) -> None:
        proxy = proxy_for(url)  # Its host is not that of the requests.
        way = tunnel(proxy, url, TIMEOUT) if proxy else None
        tls = self._trust if url.startswith("wss:") else None
        async with websockets.connect(url, proxy=proxy, sock=way, ssl=tls, open_timeout=TIMEOUT) as connection:
            client._conn, client._service_id = connection, parse_qs(urlsplit(url).query)[SERVICE_ID][0]
            tasks = [asyncio.create_task(it) for it in (client._receive_message_loop(connection), client._ping_loop())]
            try:
                connected()
                await connection.wait_closed()
            finally:
                for task in tasks:
                    task.cancel()


def _failure(code: int, message: str) -> Exception:
    detail = f"{code}: {message}"
    if code in _OF_THE_LOGIN:
        return ServiceError("token", detail)
    if code in _TOO_FAST:
        return ServiceError("haste", detail, 1)
    return ServiceError("message", detail) if code in _OF_THE_TEXT else ConnectionError(detail)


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
    """The app turns a message with a list or a style into a `post`. Without its picture, the text might mislead."""
    if kind == "text":
        return str(json.loads(content)["text"])
    if kind != "post":
        return ""
    post = json.loads(content)
    if any(element.get("tag") in ("img", "media") for line in post["content"] for element in line):
        return ""
    lines = ("".join(map(_words, line)) for line in post["content"])
    return "\n".join([post.get("title") or "", *lines]).strip()


def _words(element: dict[str, str]) -> str:
    if emoji := element.get("emoji_type"):
        return f"[{emoji}]"
    text, address = element.get("text") or element.get("user_id") or "", element.get("href")
    return f"{text} ({address})" if address and address != text else text
