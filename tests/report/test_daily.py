import json
import sqlite3
import time
from contextlib import closing
from http.server import BaseHTTPRequestHandler, HTTPServer

from support.harness import until
from vivad.report.building import start_of


class Hook(BaseHTTPRequestHandler):
    def do_POST(self):
        self.server.message = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.send_response(200)
        self.end_headers()


def test_days_asleep_make_one_report(stopped):
    stopped.env["TZ"] = "UTC"
    viva = stopped.start()
    viva.member("dev")
    assert viva.refused("config.set", key="daily_report", value="7").code == "INVALID"
    later = time.strftime("%H:%M", time.gmtime(time.time() + 3600))
    assert "notify add" in viva.call("config.set", key="daily_report", value=later)["note"]
    task = viva.finish("echo all quiet")["task_id"]
    with HTTPServer(("127.0.0.1", 0), Hook) as hook, closing(sqlite3.connect(viva.home / "vivad.db")) as db:
        viva.call("notify.add", url=f"json://127.0.0.1:{hook.server_port}/")
        viva.kill()
        with db:
            db.execute("UPDATE daily_report SET through = through - 3 * 86400")
        viva.start()
        hook.timeout = 100
        hook.handle_request()
        assert hook.message["title"] == "Viva: 1 done" and task in hook.message["message"]
        until(lambda: viva.events("notification.sent"))
        through = db.execute("SELECT through FROM daily_report").fetchall()
        viva.restart().call("report")
        assert db.execute("SELECT through FROM daily_report").fetchall() == through
        assert through[0][0] > time.time() - 600
    assert not viva.errors()


def test_since_looks_back():
    now = time.time()
    assert abs(start_of("12h") - (now - 12 * 3600)) < 60
    assert now - 25 * 3600 < start_of("22:00") <= time.time()
    assert now - 7 * 86400 - 3600 < start_of("fri 18:00") <= time.time()
