"""The group bots of Feishu, DingTalk and WeCom, by the webhook that each gives to copy.

Apprise cannot sign for Feishu, does not take DingTalk's webhook, and knows nothing of a bot's keyword.
"""

import base64
import hmac
import json
import re
import time
from typing import NamedTuple
from urllib.parse import unquote, urlencode, urlsplit

from vivad.model.fitting import fit
from vivad.model.language import english

# By path, since a company's own installation has its own host.
_PATHS = {"/open-apis/bot/v2/hook/": "feishu", "/robot/send": "dingtalk", "/cgi-bin/webhook/send": "wecom"}
_TOKEN_NAMES = {"dingtalk": "access_token", "wecom": "key"}
_SHORT_FORMS = {"feishu": "open.feishu.cn", "lark": "open.larksuite.com"}
# Bytes of text. Feishu and DingTalk take a request of 20 kB, and JSON's escapes can double a text.
_ROOM = {"feishu": 9000, "dingtalk": 9000, "wecom": 2048}


class Bot(NamedTuple):
    service: str
    address: str
    query: dict[str, str]
    secret: str
    keyword: str


def bot_at(url: str) -> Bot | None:
    if short := re.fullmatch(r"(feishu|lark)://([\w-]+)/?(\?.*)?", url):
        url = f"https://{_SHORT_FORMS[short[1]]}/open-apis/bot/v2/hook/{short[2]}{short[3] or ''}"
    if not re.match(r"https?://[\w.:-]+/", url):
        return None
    parts = urlsplit(url)
    service = next((name for path, name in _PATHS.items() if parts.path.startswith(path)), None)
    query = {name: unquote(value) for name, value in re.findall(r"([^&=]+)=([^&]*)", parts.query)}
    if not service or parts.path.endswith("/hook/") or (service in _TOKEN_NAMES and _TOKEN_NAMES[service] not in query):
        return None
    secret, keyword = query.pop("secret", ""), query.pop("keyword", "")
    return Bot(service, f"{parts.scheme}://{parts.netloc}{parts.path}", query, secret, keyword)


def post(bot: Bot, text: str) -> str | None:
    """What went wrong, if anything. These services refuse with status 200 and a code."""
    import requests

    text = fit(f"{bot.keyword} {text}".lstrip(), _ROOM[bot.service], "utf-8")
    query, body = _request(bot, text, time.time())
    data = json.dumps(body, ensure_ascii=False).encode(errors="replace")
    headers = {"Content-Type": "application/json; charset=utf-8"}
    try:
        reply = requests.post(f"{bot.address}?{urlencode(query)}", data, headers=headers, timeout=25)
    except requests.RequestException as error:
        return english(f"{bot.service} could not be reached ({type(error).__name__})")
    try:
        answer = dict(reply.json())
    except (ValueError, TypeError):
        answer = {}
    code = answer.get("code", answer.get("errcode", answer.get("StatusCode")))
    if reply.ok and code == 0:
        return None
    return english(
        f"{bot.service} answered {code or reply.status_code}: {answer.get('msg') or answer.get('errmsg') or 'no cause'}"
    )


def _request(bot: Bot, text: str, now: float) -> tuple[dict[str, str], dict[str, object]]:
    if bot.service == "feishu":
        at = str(int(now))
        signed = {"timestamp": at, "sign": _sign(f"{at}\n{bot.secret}", "")} if bot.secret else {}
        return bot.query, {**signed, "msg_type": "text", "content": {"text": text}}
    at = str(int(now * 1000))
    signed = {"timestamp": at, "sign": _sign(bot.secret, f"{at}\n{bot.secret}")} if bot.secret else {}
    return bot.query | signed, {"msgtype": "text", "text": {"content": text}}


def _sign(key: str, message: str) -> str:
    return base64.b64encode(hmac.digest(key.encode(), message.encode(), "sha256")).decode()
