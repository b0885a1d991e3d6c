"""The guards, and every page and form without a script."""

import html
import http.client
import re
import socket
import subprocess
from contextlib import closing
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlencode, urlsplit

import psutil

from manual.transcript import commands
from report.test_night import live_a_night
from support.harness import BIN, git, until
from support.sshd import Sshd
from web.test_channel import process_of

REMOTE = "mac.tail1234.ts.net"


class Answer(NamedTuple):
    status: int
    headers: http.client.HTTPMessage
    text: str


class Visitor:
    def __init__(self, link):
        self.port, self.cookie = link["port"], None
        self.entry = f"/?{urlsplit(link['url']).query}"
        welcome = self.request(self.entry)
        self.root, _, self.key = welcome.headers["Location"].partition("#key=")
        self.cookie = welcome.headers["Set-Cookie"].partition(";")[0]

    def request(self, path, body=None, **headers):
        origin = None if body is None else f"http://127.0.0.1:{self.port}"
        headers = {"Cookie": self.cookie, "Origin": origin} | {k.replace("_", "-"): v for k, v in headers.items()}
        connection = http.client.HTTPConnection("127.0.0.1", self.port)
        connection.request("GET" if body is None else "POST", path, body, {k: v for k, v in headers.items() if v})
        with connection.getresponse() as response:
            answer = Answer(response.status, response.headers, response.read().decode())
        connection.close()
        return answer

    def page(self, path=""):
        answer = self.request(path if path.startswith("/") else self.root + path)
        assert answer.status == 200, (path, answer.text)
        return answer.text

    def post(self, action, **fields):
        return self.request(f"{self.root}do/{action}", urlencode({"once": "1"} | fields, doseq=True))

    def does(self, action, **fields):
        """What the next page says of it."""
        answer = self.post(action, **fields)
        assert answer.status == 303, answer.text
        return html.unescape(re.search(r"(?s)<output.*?>(.*?)</output>", self.page(answer.headers["Location"]))[1])


def shown_in(page):
    return re.findall(r'name="shown" value="(\w+)"', page)


def test_only_the_owner_gets_in(viva):
    guide = (Path(__file__).parents[2] / "docs/guides/phone.md").read_text()
    env = viva.env | {"PATH": f"{BIN}:{viva.env['PATH']}"}
    printed = subprocess.check_output(["sh", "-ec", "\n".join(commands(guide))], env=env, text=True)
    assert "█" in printed
    assert len(set(re.findall(r"http://127.0.0.1:\d+/\?token=\w{40}", printed))) == 2

    link = viva.call("web.start", port=0, host=REMOTE.upper())
    owner = Visitor(link)
    root, form = owner.root, (f"{owner.root}do/dismiss", "")  # A form that gets through is refused as empty: 400.
    assert link["remote_url"] == f"https://{REMOTE}{owner.entry}"
    seal = owner.request(root).headers["Viva-Seal"]
    for request, headers, status in [
        ((root,), {}, 200),
        ((root,), {"Host": "localhost:9000"}, 200),
        ((root,), {"Host": REMOTE}, 200),
        ((root,), {"Sec_Fetch_Site": "cross-site", "Sec_Fetch_Dest": "document"}, 200),
        ((root,), {"Sec_Fetch_Site": "same-site", "Sec_Fetch_Dest": "script"}, 403),
        ((root,), {"Host": "evil.test"}, 403),
        ((root,), {"Host": "127.0.0.1.evil.test"}, 403),
        ((owner.entry,), {"Host": f"x{REMOTE}"}, 403),
        ((root,), {"Cookie": None}, 401),
        ((root,), {"Cookie": owner.cookie[:-1]}, 401),
        ((f"{root}events?after=0",), {"Cookie": None}, 401),
        (("/",), {}, 401),
        (("/",), {"Viva_Proof": owner.key}, 401),
        (("/?token=%E4%BD%A0",), {}, 401),
        ((f"/static/..{root}",), {"Cookie": None}, 404),
        (("/static/viva.css",), {"Cookie": None}, 200),
        ((f"{root}events?after=x",), {}, 400),
        ((f"{root}tasks/none",), {}, 404),
        ((f"{root}runs/none",), {}, 404),
        ((f"{root}nowhere",), {}, 404),
        ((form[0],), {}, 405),
        (form, {}, 400),
        (form, {"Host": "localhost:9000", "Origin": "http://localhost:9000"}, 400),
        (form, {"Host": REMOTE, "Origin": f"https://{REMOTE}"}, 400),
        (form, {"Host": REMOTE, "Origin": f"https://{REMOTE}:8443"}, 403),
        (form, {"Origin": "http://127.0.0.1:1"}, 403),
        (form, {"Origin": "null"}, 403),
        (form, {"Origin": None}, 403),
        (form, {"Cookie": None}, 401),
        ((form[0], b"id=\xff"), {}, 400),
        ((form[0], b"x" * (2**24 + 1)), {}, 413),
    ]:
        answer = owner.request(*request, **headers)
        assert answer.status == status, (request[0], headers)
        assert answer.headers["Content-Security-Policy"].startswith("default-src 'none'; script-src 'self';")
        if status in (401, 403) or "Cookie" in headers:
            assert root.strip("/") not in answer.text + str(answer.headers)
            assert seal not in answer.text + str(answer.headers)
        assert owner.key not in answer.text + str(answer.headers)
    cookie = owner.request(owner.entry, Host=REMOTE).headers["Set-Cookie"]
    assert {"HttpOnly", "Secure", f"Path={root}"} <= set(cookie.split("; "))

    task = viva.finish(f"echo {link['url']}")["task_id"]
    assert link["url"] not in str(viva.events("*", task=task))
    viva.call("web.revoke")
    assert [owner.request(path).status for path in (root, owner.entry)] == [401, 401]


def test_the_page_and_its_events_pass_through_an_ssh_forward(viva):
    link = viva.call("web.start", port=0)
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]
    with Sshd(viva) as sshd:
        forward = ["-N", "-o", "ExitOnForwardFailure=yes", "-L", f"127.0.0.1:{port}:127.0.0.1:{link['port']}"]
        ssh = psutil.Popen(["ssh", *sshd.arguments, *forward, sshd.destination], stdin=subprocess.DEVNULL)
        try:
            until(lambda: any(each.status == "LISTEN" for each in ssh.net_connections()))
            owner = Visitor(link | {"port": port})
            after = re.search(r'data-seq="(\d+)"', owner.page())[1]
            with closing(http.client.HTTPConnection("127.0.0.1", port)) as page:
                page.request("GET", f"{owner.root}events?after={after}", headers={"Cookie": owner.cookie})
                stream = page.getresponse()
                task = viva.call("task.add", text="For later", no_repo=True)["id"]
                assert b"event: change\n" in iter(stream.readline, b"")
            assert owner.does("close", id=task).startswith("Closed")
        finally:
            ssh.kill()
            ssh.wait()


def test_open_pages_share_one_wait_on_the_journal(viva):
    owner = Visitor(viva.call("web.start", port=0))
    server = process_of(viva)
    at_rest = len(server.net_connections("unix"))
    after = re.search(r'data-seq="(\d+)"', owner.page())[1]
    pages = [http.client.HTTPConnection("127.0.0.1", owner.port) for _ in range(3)]
    for page in pages:
        page.request("GET", f"{owner.root}events?after={after}", headers={"Cookie": owner.cookie})
    streams = [page.getresponse() for page in pages]
    viva.call("config.set", key="max_running", value=5)
    for stream in streams:
        assert b"event: change\n" in iter(stream.readline, b"")
    until(lambda: len(server.net_connections("unix")) == at_rest + 1)
    for page in pages:
        page.close()
    until(lambda: len(server.net_connections("tcp")) == 1)
    viva.call("config.set", key="max_running", value=6)  # which ends the last wait
    until(lambda: len(server.net_connections("unix")) == at_rest)


def test_every_page_and_form_works_without_a_script(viva, repo):
    viva.call("config.set", key="integration", value=False)
    ids = live_a_night(viva, repo)
    viva.call("task.add", text="For later", no_repo=True)
    viva.call("config.set", key="daily_max_cost", value=50)
    owner = Visitor(viva.call("web.start", port=0))
    seen, left = set(), {owner.root}
    while left:
        seen.add(path := left.pop())
        page = owner.page(path)
        assert "<img" not in page or "/runs/" in path
        left |= set(re.findall(rf'href="({owner.root}[^"#]*)', page)) - seen
    assert len(seen) > 25
    assert "Merge main and resolve the conflict." in owner.page(f"tasks/{ids['stale']}")
    assert " first, so that the agent can merge it." in owner.page(f"tasks/{ids['quick']}")
    card = re.search(rf'(?s)<article[^>]* id="{ids["quick"]}".*?</article>', owner.page())[0]
    assert card.count("It conflicts with") == 1
    assert viva.call("task.show", id=ids["quick"])["result"]["held_by"] == ["conflict"]  # with another task

    new = {"text": "echo $KEY >note\r\n", "to": "dev", "repo": str(repo), "fix": "1", "allow_read": "/"}
    viva.call("repo.set", path=str(repo), pass_env=["KEY"], env={"KEY": "an-ordinary-looking-value"})
    assert owner.does("hand_over", **new) == owner.does("hand_over", **new)
    (task,) = [each["id"] for each in viva.call("task.list") if "KEY" in each["title"]]
    assert viva.wait(task)["options"] == {"fix": 1, "pass_env": ["KEY"]}
    page = owner.page(f"tasks/{task}")
    assert "[redacted]" in page
    assert "ordinary-looking" not in page
    refused = owner.post("hand_over", **new | {"to": "nobody", "text": "A long <thought>"})
    assert refused.status == 404
    assert "A long &lt;thought&gt;</textarea>" in refused.text
    assert owner.post("hand_over", **new | {"fix": "many"}).status == 400

    before = git(repo, "rev-parse", "main")
    Path(viva.call("worktree.path", id=task)["path"], "unseen").touch()
    for fields in ({"named": "1", "shown": shown_in(page)}, {"shown": shown_in(page)}, {}):
        refused = owner.post("land", task=task, **fields)
        assert (refused.status, "changed since it was shown" in refused.text) == (409, True)
    assert "Load the page again." in refused.text
    assert owner.post("approve", id=task).status == 400
    assert git(repo, "rev-parse", "main") == before

    variant = {"id": ids["variants"], "variant": "bob"}
    shown = shown_in(owner.page(f"tasks/{ids['variants']}/bob"))
    assert owner.does("approve", **variant, shown=shown) == f"Picked and approved {ids['variants']}/bob."
    landing = {"task": ids["variants"], "shown": shown_in(owner.page("land")), "squash": "on"}
    assert owner.does("land", **landing) == owner.does("land", **landing)
    assert git(repo, "rev-parse", "main~") == before

    assert owner.does("check", id=ids["check"]).endswith("runs again.")
    assert owner.does("close", id=ids["idle"], back="//evil.test/").startswith("Closed")
    assert owner.does("reopen", id=ids["idle"]).endswith("open again.")
    assert owner.does("dismiss", id=ids["question"]) == "Dismissed."
    assert owner.does("stop", id=ids["blocked"]).startswith("Stopped")
    assert [owner.does(each, id="triage").split()[0] for each in ("pause", "resume", "fire")][:2] == [
        "Paused",
        "Resumed",
    ]
    until(lambda: len(viva.call("schedule.history")) == 2 or viva.call("schedule.history")[0]["count"] == 2)
    viva.call("config.set", key="language", value="zh")
    assert "<h1>晨报</h1>" in owner.page()
    assert "Traceback" not in (viva.home / "logs/web.log").read_text()
