import asyncio
import email.policy
import json
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from socketserver import StreamRequestHandler, TCPServer

import pytest

from support.harness import git, until
from vivad.model.home import Home
from vivad.model.record import stamp
from vivad.notify.apprise_process import deliver
from vivad.notify.messages import Message, next_bundle
from vivad.store.database import open_database
from vivad.store.store import Store

TOKEN = "hook-token-93f1c2"
PATIENT = "cto=50&rto=50"  # Apprise gives up after 4 s
KEY = "ghp_" + "a1B2" * 9


class Hook(BaseHTTPRequestHandler):
    def do_POST(self):
        body, status = json.loads(self.rfile.read(int(self.headers["Content-Length"]))), self.server.status
        self.server.open.wait()
        if status == 200:
            self.server.messages.append(body)
        self.send_response(status)
        self.end_headers()

    def log_message(self, *arguments):
        pass


@pytest.fixture
def hook():
    server = ThreadingHTTPServer(("127.0.0.1", 0), Hook)
    server.status, server.messages, server.open = 200, [], threading.Event()
    server.open.set()
    server.url = f"json://127.0.0.1:{server.server_port}/{TOKEN}?{PATIENT}"
    threading.Thread(target=server.serve_forever, args=(0.05,)).start()
    yield server
    server.open.set()
    server.shutdown()
    server.server_close()


def test_what_needs_the_owner_arrives_redacted_and_the_url_stays_private(viva, hook):
    assert viva.refused("notify.test").code == "NOT_FOUND"
    for bad in (TOKEN, f"nothing://{TOKEN}", f"tgram://{TOKEN}"):
        refusal = viva.refused("notify.add", url=bad)
        assert refusal.code == "INVALID" and TOKEN not in refusal.message
    assert viva.json("notify", "add", "-", input=f"\ufeff{hook.url}\r\n")["id"] == "json"
    assert viva.ctl("notify", "test").stdout == "json: sent\n"

    viva.finish("true")
    viva.call("config.set", key="notify_successes", value="on")
    failed = viva.finish(f"exit 3 # 修复 {KEY} @everyone")
    until(lambda: len(hook.messages) == 2)
    message = hook.messages[1]
    assert (message["title"], message["type"]) == ("Viva: a run failed", "failure")
    assert "dev: exit 3 # 修复 [redacted]" in message["message"] and "@everyone" not in message["message"]
    assert f"vivactl why {failed['id']}" in message["message"]
    viva.finish("true")
    until(lambda: len(viva.events("notification.sent")) == 2)
    assert [each["type"] for each in hook.messages] == ["info", "failure", "success"]

    assert TOKEN not in json.dumps([viva.call("notify.list"), viva.call("config.list")])
    holders = [path for path in viva.home.rglob("*") if path.is_file() and TOKEN.encode() in path.read_bytes()]
    assert [(path.name, path.stat().st_mode & 0o777) for path in holders] == [("notify-targets.json", 0o600)]
    viva.call("notify.remove", name="json")
    assert viva.call("notify.list") == []
    assert viva.call("notify.add", url=f"https://open.feishu.cn/open-apis/bot/v2/hook/{TOKEN}")["id"] == "feishu"


def test_a_storm_is_grouped_retried_through_a_crash_and_delays_nothing(viva, hook):
    viva.call("notify.add", url=hook.url, name="phone")
    hook.status = 500
    hook.open.clear()
    for run in [viva.run(f"exit {number}") for number in range(1, 13)]:
        viva.wait(run)
    hook.open.set()
    until(lambda: any(each["id"] == "notify:phone" for each in viva.call("status")["attention"]), 90)
    until(lambda: "500" in viva.call("notify.list")[0]["problem"], 60)
    assert viva.call("notify.list")[0]["unsent"] == 12

    viva.kill()
    hook.status = 200
    viva.start()
    (sent,) = until(lambda: viva.events("notification.sent"))
    message = hook.messages[-1]  # a delivery that outlived the first daemon may have come too
    assert sent["data"]["count"] == 12
    assert message["title"] == "Viva: 12 updates (failure × 12)" and "And 4 more" in message["message"]
    assert viva.call("notify.list")[0]["unsent"] == 0 and viva.call("status")["counts"]["attention"] == 12


def test_the_desktop_gets_text_as_text(viva):
    program = "osascript" if sys.platform == "darwin" else "notify-send"
    shown = viva.root / "shown"
    viva.program(program, f'printf "%s\\n" "$@" >"{shown}"')
    viva.call("notify.add", url="desktop")
    viva.finish('exit 1 # <b>"$(id)"')
    until(lambda: viva.events("notification.sent"))
    assert ('<b>"$(id)"' if sys.platform == "darwin" else '&lt;b&gt;"$(id)"') in shown.read_text()
    viva.call("schedule.add", name="n", text="true", to="dev", no_repo=True, cron="@yearly", condition="nonesuch")
    for title in ("could not start", "is paused"):
        viva.call("schedule.run", id="n")
        until(lambda title=title: f"Viva: a schedule {title}" in shown.read_text())
        viva.call("schedule.edit", id="n", changes={"max_failures": 2})
    viva.program(program, "echo no session >&2; exit 1")
    assert viva.ctl("notify", "test", code=1).stdout == "desktop: no session\n"


class Mailbox(StreamRequestHandler):
    """As much of SMTP as one message needs."""

    def handle(self):
        self.wfile.write(b"220 ready\r\n")
        for line in self.rfile:
            if line.upper() == b"DATA\r\n":
                self.wfile.write(b"354 go on\r\n")
                data = b"".join(iter(self.rfile.readline, b".\r\n"))
                self.server.mail = email.message_from_bytes(data, policy=email.policy.default)
            self.wfile.write(b"250 ok\r\n")


def test_ntfy_a_chat_webhook_and_mail_get_the_text(hook):
    message, host = Message("Viva: a run failed", "修复 <b>it</b>\n→ vivactl why x", "failure"), hook.server_address[0]
    with TCPServer((host, 0), Mailbox) as smtp:
        threading.Thread(target=smtp.handle_request, daemon=True).start()
        for url in (
            f"ntfy://{host}:{hook.server_port}/viva?mode=private&{PATIENT}",
            f"mmost://{host}:{hook.server_port}/{TOKEN}?{PATIENT}",
            f"mailto://{host}:{smtp.server_address[1]}?smtp={host}&from=viva@example.com&to=me@example.com",
        ):
            assert asyncio.run(deliver(url, message)) is None
    ntfy, chat = hook.messages
    assert (ntfy["topic"], ntfy["title"], ntfy["message"]) == ("viva", message.title, message.body)
    assert message.title in chat["text"] and "修复" in chat["text"]
    assert smtp.mail["Subject"] == message.title and "修复" in smtp.mail.get_body().get_content()


def test_a_report_goes_alone_and_a_question_leads_a_storm(tmp_path):
    store = Store(open_database(Home(tmp_path)))
    letters = [
        *(("failure", "x" * 1000 + "\nhint") for _ in range(50)),
        ("question", "Which?\nhint"),
        ("report", "All"),
    ]
    for number, (kind, body) in enumerate(letters):
        store.execute("INSERT INTO letters VALUES (NULL, 'a', ?, ?, 'Title', ?, ?)", number, kind, body, stamp())
    assert next_bundle(store, "a").message.body == "All"
    store.execute("DELETE FROM letters WHERE kind = 'report'")
    storm = next_bundle(store, "a")
    assert storm.message.body.startswith("Which?") and len(storm.message.body) < 4000 and storm.last == 51
    assert next_bundle(store, "b") is None
    store.db.close()


def test_the_daemon_never_loads_apprise():
    script = "import sys, vivad.app.main; print('apprise' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", script]) == b"False\n"


def test_a_held_task_needs_the_owner_once_and_not_while_a_round_may_mend_it(viva, repo, hook):
    def needs():
        return [(each["kind"], each["task_id"]) for each in viva.call("status")["attention"]]

    def ended(text, **options):
        task = viva.run(f"{text}; git add .; git commit -qm Work", repo=repo, **options)["task_id"]
        viva.wait(task)
        return task

    viva.member("rev", role="reviewer")
    viva.call("notify.add", url=hook.url)
    refused = ended("echo x >> a", fix=1, review="rev", review_prompt="vivactl review changes 'a is wrong'")
    assert needs() == [("held", refused)] and len(viva.events("notice.posted")) == 1
    assert "a is wrong" in viva.ctl("status").stdout and not viva.call("report")["attention"]
    (message,) = until(lambda: hook.messages)
    assert message["title"] == "Viva: a task is held" and f"vivactl why {refused}" in message["message"]
    viva.call("dismiss", id=refused)
    viva.restart()
    viva.wait(viva.call("dispatch", task=refused, to="rev", prompt="vivactl review changes 'still wrong'"))
    assert needs() == []

    flagged = ended(f"echo {KEY} > key")
    assert needs() == [("held", flagged)]
    viva.call("approve", ids=[flagged])
    first, second = ended("echo 1 > b"), ended("echo 2 > b")
    assert needs() == [("held", second)]
    git(repo, "merge", "-q", "--ff-only", f"viva/{second}/work")
    viva.call("task.show", id=second)
    until(lambda: needs() == [("held", first)])
    assert [each["task_id"] for each in viva.events("notice.posted")] == [refused, flagged, second, first]
