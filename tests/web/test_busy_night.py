"""With many tasks, the page shows an event before it has read them all again."""

import re

from playwright.sync_api import expect

from support.browser import DESKTOP, chromium
from vivad.model.report import BUSY_NIGHT
from web.test_browser import opened
from web.test_http import Visitor


def cards_in(page):
    sections = re.findall(r'(?s)<section id="([\w-]+)">(.*?)</section>', page)
    return {name: re.findall(r'(?:<article|<a class="row")[^>]* id="(\w+)"', body) for name, body in sections}


def test_an_event_shows_at_once_and_the_rest_follows(viva, tmp_path):
    viva.call("run.batch", runs=[{"text": "true"}] * BUSY_NIGHT, defaults={"to": "dev", "no_repo": True})
    failed = viva.finish("false")["task_id"]
    while not viva.call("wait", all=True)["done"]:
        pass
    link = viva.call("web.start", port=0)
    owner = Visitor(link)
    first = owner.page()
    assert "data-partial" not in first

    renamed = cards_in(first)["done"][3]
    viva.call("task.edit", id=renamed, title="Another name")
    viva.call("task.add", text="For later", no_repo=True)
    asking = viva.finish("vivactl ask 'Which one?'")["task_id"]
    viva.wait(viva.call("continue", id=failed, text="true"))
    at_once = owner.request(owner.root, Viva_Look="news").text
    assert all(each in at_once for each in ("data-partial", "Which one?", "Another name"))
    assert cards_in(at_once)["needs-you"] == [asking]
    assert cards_in(at_once)["done"] == [failed, *cards_in(first)["done"]]
    assert cards_in(at_once) == cards_in(owner.page())

    with chromium(tmp_path) as browser, opened(browser, link["url"], **DESKTOP) as page:
        for code in (3, 4, 5):
            viva.finish(f"exit {code}")
        expect(page.locator("#failed h3")).to_have_text(["exit 3", "exit 4", "exit 5"])
        expect(page.locator("#top")).to_contain_text(f"{BUSY_NIGHT + 6} runs")
        expect(page.locator("main:not([data-partial])")).to_be_visible()

        page.locator("#failed article").nth(1).get_by_role("button", name="Close").press("Enter")
        expect(page.locator("#said")).to_contain_text("Closed")
        expect(page.get_by_role("button", name="Reopen")).to_be_visible()
        page.keyboard.press("j")  # The button in focus is gone.
        expect(page.get_by_role("link", name="exit 5").first).to_be_focused()
