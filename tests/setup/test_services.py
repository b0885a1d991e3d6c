"""Stand-ins that refuse what the chat services refuse."""

import asyncio
import base64
import hashlib
import hmac
import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

import pytest

from support.harness import until
from vivad.model.digest import digest
from vivad.model.fitting import fit, size
from vivad.model.report import Entry, Report
from vivad.notify.apprise_process import deliver
from vivad.notify.bots import bot_at
from vivad.notify.messages import Message

SECRET = "SEC+0123456789"
LONG = Message("Viva: a run failed", '修复"😀\n' * 4000 + "→ vivactl why x", "failure")


def signature(key, text):
    return base64.b64encode(hmac.new(key.encode(), text.encode(), hashlib.sha256).digest()).decode()


class Service(BaseHTTPRequestHandler):
    def do_POST(self):
        data, url = self.rfile.read(int(self.headers["Content-Length"])), urlsplit(self.path)
        body, query, status = json.loads(data), dict(parse_qsl(url.query)), 200
        if "/hook/" in url.path:
            text, at = body["content"]["text"], body.get("timestamp", 0)
            good = body.get("sign") == signature(f"{at}\n{SECRET}", "") and abs(int(at) - time.time()) < 3600
            good = good and len(data) <= 20_000
            reply = {"code": 0} if good else {"code": 19021, "msg": "sign match fail"}
        elif url.path == "/robot/send":
            text, at = body["text"]["content"], query["timestamp"]
            good = query["sign"] == signature(SECRET, f"{at}\n{SECRET}") and abs(int(at) / 1000 - time.time()) < 3600
            good = good and len(data) <= 20_000 and "告警" in text and "secret" not in query
            reply = {"errcode": 0 if good else 310000}
        elif url.path == "/cgi-bin/webhook/send":
            good = len((text := body["text"]["content"]).encode()) <= 2048
            reply = {"errcode": 0 if good else 40058}
        else:
            good = len((text := body["message"]).encode()) <= 4096 and "banned" not in text
            reply, status = {}, 200 if good else 400
        if good:
            self.server.texts.append(text)
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(reply).encode())

    def log_message(self, *arguments):
        pass


@pytest.fixture
def service():
    with ThreadingHTTPServer(("127.0.0.1", 0), Service) as server:
        server.texts, server.host = [], f"127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.05,)).start()
        yield server
        server.shutdown()


@pytest.mark.parametrize(
    "url",
    [
        f"http://HOST/open-apis/bot/v2/hook/token?secret={SECRET}",
        f"http://HOST/robot/send?access_token=token&secret={SECRET}&keyword=告警",
        "http://HOST/cgi-bin/webhook/send?key=token",
        "ntfy://HOST/viva?mode=private&rto=50",
    ],
)
def test_a_long_message_fits_each_service_and_keeps_its_next_step(service, url):
    assert asyncio.run(deliver(url.replace("HOST", service.host), LONG)) is None
    (text,) = service.texts
    assert "修复" in text and text.endswith("…\n→ vivactl why x")


def test_a_bot_that_refuses_with_status_200_has_failed(service):
    assert "19021: sign match fail" in asyncio.run(deliver(f"http://{service.host}/open-apis/bot/v2/hook/t", LONG))
    assert bot_at("feishu://abc").address == "https://open.feishu.cn/open-apis/bot/v2/hook/abc"
    assert bot_at("https://oapi.dingtalk.com/robot/send") is None


@pytest.mark.parametrize("unit", ["utf-8", "utf-16-le"])
def test_no_cut_passes_the_limit(unit):
    assert all(size(fit(LONG.body, room, unit), unit) <= room for room in range(3, 80))


def test_a_refused_message_blocks_no_other(viva, service):
    viva.call("notify.add", url=f"json://{service.host}/?rto=50")
    for run in [viva.run("exit 1 # banned"), viva.run("exit 2 # harmless")]:
        viva.wait(run)
    (refused,) = until(lambda: viva.events("notification.refused"))
    until(lambda: any("harmless" in text for text in service.texts))
    assert refused["data"]["count"] == 1 and "did not take the text" in service.texts[0]
    until(lambda: viva.call("notify.list")[0]["unsent"] == 0)


def test_the_digest_is_short_and_leads_with_what_needs_the_owner():
    def entries(kind, count):
        fields = {"task_id": "t", "title": "title\n" * 99, "text": "", "closed": False, "verdict": "", "why": "x" * 999}
        return [Entry(id=f"{kind}{number}", **fields) for number in range(count)]

    report = Report(since="", until="", done=entries("d", 99), failed=entries("f", 99), questions=entries("q", 1))
    text = digest(report)
    assert text.startswith("Needs you\n· q0 ") and text.index("f0") < text.index("d0")
    assert "and 96 more" in text and len(text.encode()) < 1000
