"""The grammar, pairing and the adapters' pure parts, by table."""

import json

import pytest
import telegram

from vivactl.chat.grammar import id_in, order_in, short_name, verb_of
from vivactl.chat.network import proxy_for
from vivactl.chat.telegram import _as_typed, joined
from vivad.chat.bots import after_try, bot_from, inviting, is_owners
from vivad.model.errors import VivaError
from vivad.protocol.chat import Bot, NewChat, Received

MEMBERS = ["dev", "dev-2", "Ann Lee", "小王"]
SHOP, API, OLD_API, BLOG = REPOSITORIES = ["/w/shop", "/w/new/api", "/w/old/api", "/w/我的 博客"]


@pytest.mark.parametrize(
    ("text", "verb", "rest"),
    [
        (" Status. ", "status", ""),
        ("／ＲＥＰＯＲＴ", "report", ""),
        ("？", "help", ""),
        ("报告。", "report", ""),
        ("status of the build", None, "status of the build"),
        ("running late", None, "running late"),
        ("stopwatch", None, "stopwatch"),
        ("停止：Ｔ12", "stop", "Ｔ12"),
        ("让小王修一下", "run", "小王修一下"),
        ("/run\ndev: a，b", "run", "dev: a，b"),
    ],
)
def test_a_verb(text, verb, rest):
    assert verb_of(text) == (verb, rest)


@pytest.mark.parametrize(
    ("text", "order"),
    [
        ("dev in shop: fix it: now", ("dev", [SHOP], "fix it: now")),
        ("@DEV-2 in Shop fix it", ("dev-2", [SHOP], "fix it")),
        ("ann lee shop: a\n\nb", ("Ann Lee", [SHOP], "a\n\nb")),
        ("小王在我的 博客里修复（登录）！", ("小王", [BLOG], "修复（登录）！")),
        ("dev在shop：中文搜索", ("dev", [SHOP], "中文搜索")),
        ("dev在shop中文搜索", ("dev", [SHOP], "中文搜索")),
        ("dev 在「shop」里；改", ("dev", [SHOP], "改")),
        ("dev 在“sh”：改", ("dev", [SHOP], "改")),
        ("dev在shop仓库，改", ("dev", [SHOP], "改")),
        ("dev在shop项目页加图", ("dev", [SHOP], "项目页加图")),
        ("dev在shop。修复", ("dev", [SHOP], "修复")),
        ("dev in shop. Fix it", ("dev", [SHOP], "Fix it")),
        ("dev in shop/: .env is read", ("dev", [SHOP], ".env is read")),
        ('dev in shop "a" is wrong', ("dev", [SHOP], '"a" is wrong')),
        ("ｄｅｖ　＃ｓｈ：ｘ", ("dev", [SHOP], "ｘ")),
        ("dev in api: x", ("dev", [API, OLD_API], "x")),
        ("dev in old/api: x", ("dev", [OLD_API], "x")),
        ("dev in shopping: x", ("dev", [], "x")),
        ("dev in none: x", ("dev", [None], "x")),
        ("dev fix: the shop", ("dev", REPOSITORIES, "fix: the shop")),
        ("dev in shop.py rename x", ("dev", REPOSITORIES, "in shop.py rename x")),
        ("devil in shop: x", (None, [], "devil in shop: x")),
    ],
)
def test_an_order(text, order):
    assert order_in(text, MEMBERS, REPOSITORIES) == order


def test_names_that_are_offered_can_be_typed():
    assert [short_name(path, REPOSITORIES) for path in REPOSITORIES] == ["shop", "new/api", "old/api", "我的 博客"]
    assert order_in("dev x", MEMBERS, []).places == [None]
    assert id_in("Ｔ1a。") == id_in("任务「t1a」") == id_in("Task `t1a`") == "t1a"


def test_a_code_works_once_in_time_and_within_its_tries():
    def message(text, sender="me", at=5):
        return Received(id="1", sender=sender, chat="c", sent_at=at, text=text)

    bot = inviting(Bot("t", "1", ""), 0)
    code = bot.invitation.code
    wrong = message(f"{(int(code) + 1) % 10**8:08}")
    assert after_try(bot, message("hello"), 1) == after_try(bot, message(code), 601) == bot
    for _ in range(4):
        bot = after_try(bot, wrong, 1)
    assert not after_try(after_try(bot, wrong, 1), message(code), 1).pairing
    paired = after_try(bot, message(" ".join(chr(ord(digit) + 0xFEE0) for digit in code)), 599)
    assert after_try(paired, message(code, "other"), 1) == paired
    heard = [is_owners(paired, each) for each in (message("x"), message("x", "other"), message("x", at=4))]
    assert heard == [True, False, False]


@pytest.mark.parametrize(
    "given",
    [
        {"service": "telegram", "token": "secret"},
        {"service": "telegram", "token": "1:secret/../x"},
        {"service": "telegram", "token": "1:secret", "url": "http://example.com"},
        {"service": "telegram", "token": "1:secret", "url": "https://example.com/bot1:secret"},
        {"service": "feishu", "token": "secret", "app_id": "secret"},
        {"service": "feishu", "token": "secret\nsecret", "app_id": "cli_1"},
    ],
)
def test_a_bad_bot_is_refused_without_quoting_it(given):
    with pytest.raises(VivaError) as caught:
        bot_from(NewChat(**given))
    assert "secret" not in caught.value.message + caught.value.hint


@pytest.mark.parametrize(
    ("env", "proxy"),
    [
        ({"https_proxy": "p:1", "all_proxy": "socks5://q:2"}, "http://p:1"),
        ({"ALL_PROXY": "socks://q:2"}, "socks5h://q:2"),
        ({"http_proxy": "p:1", "all_proxy": "SOCKS5://me:a%40b@q:2"}, "socks5h://me:a%40b@q:2"),
        ({"https_proxy": "http://p:1", "no_proxy": "::1/128,.example.com"}, None),
    ],
)
def test_the_proxy_is_the_environments(monkeypatch, env, proxy):
    monkeypatch.setattr("os.environ", env)
    assert proxy_for("https://api.example.com") == proxy_for("wss://push.example.com") == proxy


def test_feishus_rich_text_is_read_as_text():
    from vivactl.chat.feishu import _text

    lines = [[{"tag": "text", "text": "1. see "}, {"tag": "a", "text": "this", "href": "u"}], []]
    assert _text("post", json.dumps({"title": "run dev", "content": lines})) == "run dev\n1. see this (u)"
    assert _text("post", json.dumps({"content": [[{"tag": "emotion", "emoji_type": "OK"}]]})) == "[OK]"
    assert _text("image", "{}") == _text("post", json.dumps({"content": [*lines, [{"tag": "img"}]]})) == ""


@pytest.mark.parametrize(
    ("text", "entities", "typed"),
    [
        ("😀 改 init.py", [("italic", 5, 4)], "😀 改 __init__.py"),
        ("see ab", [("bold", 4, 2), ("code", 4, 1), ("italic", 5, 1)], "see **`a`__b__**"),
        ("see this", [("text_link", 4, 4, "https://u")], "see this (https://u)"),
        ("run x", [("bot_command", 0, 3), ("pre", 4, 1)], "run \n```\nx\n```\n"),
        ("12345678", [("code", 0, 8)], "12345678"),
    ],
)
def test_what_telegrams_app_takes_for_a_style_is_put_back(text, entities, typed):
    styles = [telegram.MessageEntity(*each) for each in entities]
    assert _as_typed(telegram.Message(1, None, None, text=text, entities=styles)) == typed


LONG, FULL = "x" * 3000, "😀" * 2048


@pytest.mark.parametrize(
    ("parts", "texts"),
    [
        ([("a", {}), ("b", {})], ["a", "b"]),
        ([(FULL, {}), (LONG, {}), ("b", {}), ("c", {})], [f"{FULL}{LONG}\nb", "c"]),
        ([(LONG, {}), ("a", {"chat": "other"}), ("b", {})], [f"{LONG}\nb", "a"]),
        ([(LONG, {}), ("later", {"sent_at": 3})], [LONG, "later"]),
        ([(LONG, {"reply_to": "1"}), ("b", {"reply_to": "2"})], [LONG, "b"]),
        ([(LONG, {"reply_to": "1"}), ("b", {"reply_to": "1"})], [f"{LONG}\nb"]),
        ([(LONG, {"id": "1"}), (LONG, {"id": "1"})], [LONG]),
    ],
)
def test_the_parts_of_a_long_telegram_message_are_joined(parts, texts):
    usual = {"sender": "ann", "chat": "ann", "sent_at": 0}
    given = [Received(**usual | {"id": str(id), "text": text} | more) for id, (text, more) in enumerate(parts)]
    assert [each.text for each in joined(given)] == texts
