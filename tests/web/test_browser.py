"""A whole morning in Chromium, at a desk and on a phone."""

import threading
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

from support.browser import DESKTOP, PHONE, chromium
from support.harness import git, until
from support.servers import fetch
from web.night import HOSTILE, live_a_night, open_shop

expect.set_options(timeout=90_000)


@contextmanager
def opened(browser, url, **options):
    """It must raise no error, break no policy, open no alert and ask nobody else."""
    with browser.new_context(**options) as context:
        context.set_default_timeout(90_000)
        page, faults = context.new_page(), []
        page.on("pageerror", faults.append)
        page.on("console", lambda said: "Content Security Policy" in said.text and faults.append(said.text))
        page.on("dialog", lambda dialog: dialog.accept() if dialog.type == "confirm" else faults.append(dialog))
        page.on("request", lambda request: request.url.startswith("http://127.0.0.1:") or faults.append(request))
        page.goto(url)
        yield page
        assert faults == []


def fits(page):
    assert page.evaluate("document.documentElement.scrollWidth") <= page.viewport_size["width"]
    assert page.locator("main img, main script").count() == 0


def button(place, name):
    return place.get_by_role("button", name=name).first


def tab(page, name):
    page.locator(".tabs").get_by_role("link", name=name).click()
    expect(page.locator(".tabs [aria-current]")).to_have_text(name)
    fits(page)


def result(viva, task):
    return viva.call("task.show", id=task)["result"]


@pytest.mark.parametrize("device", ["desktop", "phone"])
def test_a_whole_morning(viva, repo, tmp_path, device):
    open_shop(viva, repo)
    url = viva.call("web.start", port=0)["url"]
    options = PHONE | {"color_scheme": "dark"} if device == "phone" else DESKTOP
    with chromium(tmp_path) as browser, opened(browser, url, **options) as page:
        assert "token" not in page.url
        assert "key" not in page.evaluate("location.href")
        expect(page.locator("#nothing")).to_be_visible()
        background = page.evaluate("getComputedStyle(document.body).backgroundColor")
        assert background == ("rgb(18, 20, 24)" if device == "phone" else "rgb(246, 245, 241)")

        tab(page, "Hand over")
        ids = live_a_night(viva, repo)
        hand_over_watch_and_stop(viva, page)
        answer(page, ids["question"])
        send_back(viva, page, ids["ready"], by_keys=device == "desktop")
        approve(viva, page, ids["held"])
        look_around(page, ids)
        land(viva, page, repo, ids, by_keys=device == "desktop")
        if device == "desktop":
            outlast_the_daemon(viva, page, ids["failed"])
            visit_another_port(viva, page, ids["failed"])
            viva.call("web.revoke")
            page.wait_for_selector("text=Open your link")
            expect(page.locator("article")).to_have_count(0)
    assert "Traceback" not in (viva.home / "logs/web.log").read_text()


ANSWER_ONCE_THE_FORM_IS_GONE = """() => {
  const ask = askViva;
  askViva = async (url, options) => {
    const response = await ask(url, options);
    while (options.method === "POST" && document.forms["send-back"]) {
      await new Promise((done) => addEventListener("refreshed", done, { once: true }));
    }
    return response;
  };
}"""


def test_sent_comments_go_though_the_page_hears_of_the_run_before_the_answer(viva, repo, tmp_path):
    open_shop(viva, repo)
    run = viva.finish("Count the quantity", "alice", repo)
    with chromium(tmp_path) as browser, opened(browser, viva.call("web.start", port=0)["url"], **PHONE) as page:
        page.locator(f"#ready #{run['task_id']}").get_by_role("link", name="Read the diff").tap()
        page.wait_for_url("**#changes")
        page.locator("p.add").first.tap()
        page.keyboard.type("Take your time.")
        page.evaluate(ANSWER_ONCE_THE_FORM_IS_GONE)
        page.locator("button.floating").tap()
        expect(page.locator("#said")).to_contain_text(run["task_id"])
        assert page.locator(".comment").count() == 0
        Path(run["work_location"]["path"], "go").touch()
        expect(page.locator("#changes[data-pinned]")).to_contain_text('line.get("quantity", 1)')


def hand_over_watch_and_stop(viva, page):
    page.get_by_label("What is to be done?").fill("查一下 why search is slow")
    page.get_by_label("Member").select_option(label="小林 (developer, agent)")
    button(page, "Hand over").dblclick()
    transcript = page.get_by_role("log")
    expect(transcript).to_contain_text("grep -c SLOW")
    (run,) = viva.call("executions", member="小林", status="running")
    assert [task["title"] for task in viva.call("task.list")].count("查一下 why search is slow") == 1
    Path(run["work_location"]["path"], "go").touch()
    expect(transcript).to_contain_text(f"Search scans every order. {HOSTILE}")
    expect(transcript.locator("p")).to_have_count(4)
    fits(page)
    watching = page.context.new_page()
    watching.goto(page.url)
    more = watching.get_by_label("Say more")
    more.fill("Look at the")
    tab(page, "Report")
    expect(page.locator("#working .transcript")).to_contain_text("Search scans every order.")
    button(page.locator("#working"), "Stop").click()
    expect(watching.locator("#unsent")).to_be_visible()  # The run ended while the owner wrote to it.
    watching.keyboard.type(" index")
    expect(more).to_have_value("Look at the index")
    more.fill("")
    watching.keyboard.press("Escape")
    expect(watching.locator("#unsent")).to_be_hidden()
    watching.close()
    expect(page.locator(f"#failed #{run['task_id']}")).to_contain_text("stopped")
    assert viva.call("show", id=run["id"])["stopped_by"] == "web"


def answer(page, task):
    card = page.locator(f"#needs-you #{task}")
    expect(card).to_contain_text("May I drop the v1 endpoints?")
    card.get_by_label("Your answer").fill("保留到六月")
    page.reload()
    expect(card.get_by_label("Your answer")).to_have_value("保留到六月")
    button(card, "Answer").click()
    expect(page.locator(f"#ready #{task}")).to_contain_text("v1 stays until June.")
    expect(page.locator("#needs-you")).to_have_count(0)


def send_back(viva, page, task, by_keys):
    before = result(viva, task)["commit"]
    if by_keys:
        for _ in range(10):
            page.keyboard.press("j")
            if page.evaluate("document.activeElement.closest('article').id") == task:
                break
        page.keyboard.press("Enter")
        expect(page.locator("#link")).to_have_text("Live")
        expect(page.locator("#changes")).to_be_visible()
        page.wait_for_load_state()
        page.keyboard.type("jjjjjc")
    else:
        page.locator(f"#{task}").get_by_role("link", name="Read the diff").tap()
        page.wait_for_url("**#changes")
        page.locator("p.add").first.tap()
    page.keyboard.type("Old orders have no quantity.")
    expect(page.locator("p.add mark").first).to_have_text("round(")
    fits(page)
    if by_keys:
        page.keyboard.press("Escape")
        page.keyboard.type("bAlmost.")
        page.keyboard.press("Control+Enter")
    else:
        page.reload()
        page.locator("button.floating").tap()
    expect(page.locator("#subject")).to_contain_text("A line without a quantity now counts once.")
    expect(page.locator("#runs .row")).to_have_count(2)
    expect(page.locator("#changes[data-pinned]")).to_contain_text('line.get("quantity", 1)')
    expect(page.locator(".comment")).to_have_count(0)
    assert viva.call("show", id=task)["options"]["prompt"] == "Almost.\n\n" * by_keys + (
        f"Comments on lines of your change, as of commit {before[:10]}:\n\norders.py:10\n"
        '> return round(sum(line["price"] * line["quantity"] for line in order["lines"]), 2)\n'
        "Old orders have no quantity."
    )


def approve(viva, page, task):
    """The work changes behind the diff on the screen."""
    tab(page, "Report")
    page.locator(f"#held #{task}").get_by_role("link", name="Read the diff").click()
    expect(page.locator("#subject")).to_contain_text("tests deleted")
    worktree = Path(viva.call("worktree.path", id=task)["path"])
    (worktree / "unseen").write_text("surprise\n")
    git(worktree, "add", ".")
    git(worktree, "commit", "-qm", "Slip it in")
    page.evaluate("document.dispatchEvent(new Event('visibilitychange'))")  # No event tells of that commit.
    expect(page.locator(".outdated")).to_be_visible()
    expect(page.locator("#changes")).not_to_contain_text("surprise")
    button(page, "Approve").click()
    expect(page.locator("#said")).to_contain_text("has changed")
    expect(page.locator("#changes")).to_contain_text("surprise")
    assert viva.events("task.approved") == []
    button(page, "Approve").click()
    expect(page.locator("#said")).to_have_text(f"Approved {task}.")
    expect(button(page, "Land…")).to_be_visible()


def look_around(page, ids):
    tab(page, "Schedules")
    button(page, "Pause").click()
    expect(button(page, "Resume")).to_be_visible()
    tab(page, "Spending")
    expect(page.locator(".sum").last).to_have_text("~$4.45")
    tab(page, "Tasks")
    expect(page.locator(f"#{ids['chinese']} .pill")).to_have_text("ready")
    page.get_by_role("link", name="翻译成中文").click()
    expect(page.locator(".diff").last).to_contain_text("说明 <b>.md")
    expect(page.locator(".diff").last).to_contain_text(HOSTILE)
    fits(page)
    tab(page, "Report")
    expect(page.locator(f"#failed #{ids['failed']}")).to_contain_text(HOSTILE)
    expect(page.locator("#night .bar")).to_have_count(8)
    assert len({bar.bounding_box()["x"] for bar in page.locator("#night .bar").all()}) > 3


def land(viva, page, repo, ids, by_keys):
    page.get_by_role("link", name="Land 4 tasks…").click()
    expect(page.locator("section")).to_contain_text("Upgrade to Django 6")
    fits(page)
    if by_keys:
        page.wait_for_load_state()
        page.keyboard.press("Control+Enter")
    else:
        button(page, "Land").click()
    expect(page.locator("#said")).to_contain_text("Landed 4 tasks.")
    expect(page.locator("#done .pill")).to_have_text(["merged"] * 4)
    assert 'line.get("quantity", 1)' in (repo / "orders.py").read_text()
    assert {"API", "unseen", "说明 <b>.md"} <= {each.name for each in repo.iterdir()}
    assert not (repo / "broken").exists()
    for kind, count in (("task.approved", 1), ("task.delivered", 4), ("task.closed", 4), ("schedule.paused", 1)):
        assert [event["actor"] for event in viva.events(kind)] == [{"kind": "channel", "id": "web"}] * count


def outlast_the_daemon(viva, page, task):
    page.locator(f"#{task}").get_by_role("link", name="Send back").click()
    note = page.get_by_label("What should change?")
    note.fill("Half a thought")
    expect(page.locator("#link")).to_have_text("Live")
    viva.kill()
    expect(page.locator("#link")).to_have_text("Reconnecting…")
    caught = stand_in_on_the_port(page)
    viva.start().call("task.edit", id=task, title="Upgrade, take two")
    expect(page.locator("h3")).to_have_text("Upgrade, take two")
    with closing(HTTPConnection(urlsplit(page.url).netloc)) as again:
        again.request("GET", caught[0], headers=caught[1])
        assert again.getresponse().status == 401
    expect(page.locator("#link")).to_have_text("Live")
    expect(note).to_have_value("Half a thought")
    expect(note).to_be_focused()
    viva.call("task.close", id=task)
    expect(note).to_have_count(0)
    page.keyboard.type(" still?")  # These are not commands.
    expect(page.locator("#keys")).to_be_hidden()
    button(page, "Reopen").click()
    expect(note).to_have_value("Half a thought")


@contextmanager
def another_server(text, port=0):
    class Server(BaseHTTPRequestHandler):
        def do_GET(self):
            server.heard.append((self.path, dict(self.headers)))
            self.send_response(200)
            self.send_header("Content-Type", "text/html")
            self.end_headers()
            self.wfile.write(text.encode())

    with ThreadingHTTPServer(("127.0.0.1", port), Server) as server:
        server.heard = []
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        yield server
        server.shutdown()


def stand_in_on_the_port(page):
    """Another server has the port while Viva is down. The open page takes nothing from it. Returns a request to it."""
    port = urlsplit(page.url).port
    until(lambda: not fetch(port))
    with another_server("<main id=main>Not Viva</main>", port) as server:
        until(lambda: page.wait_for_timeout(10) or len(server.heard) > 1)
    expect(page.locator("#link")).to_have_text("Reconnecting…")
    assert page.evaluate("localStorage.secretKey") not in str(server.heard)
    assert server.heard[0][1]["Cookie"]
    return server.heard[0]


def visit_another_port(viva, page, task):
    """An agent's server on localhost gets no cookie, and cannot send a form even if it knows where to."""
    root = page.url.partition("/tasks/")[0]
    form = f'<form method=post action="{root}/do/close"><input name=id value={task}><input name=once value=1>'
    with another_server(f"{form}<button>Win</button></form>") as server:
        page.evaluate(f"location.assign('http://127.0.0.1:{server.server_port}/')")
        button(page, "Win").click()
        expect(page.locator("body")).to_contain_text("did not come from Viva's own page")
    assert {(each.get("Cookie"), root.rpartition("/")[2] in str(each)) for _, each in server.heard} == {(None, False)}
    assert viva.call("task.show", id=task)["status"] == "open"
    page.context.clear_cookies()  # as after a restart
    page.goto(f"{root}/spending", wait_until="commit")
    expect(page.locator(".tabs [aria-current]")).to_have_text("Spending")
    page.goto(root.rpartition("/")[0], wait_until="commit")  # the bare address
    until(lambda: page.wait_for_timeout(10) or page.url == f"{root}/")
    expect(page.locator("#link")).to_have_text("Live")
