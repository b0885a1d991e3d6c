"""The web view in Chromium, with 100,000 runs on record and ten branches to merge."""

import statistics
import time

import psutil

from history import add_history
from measure import batch, daemon, drain, report
from support.browser import DESKTOP, chromium
from support.harness import make_repository

IDLE_SECONDS = 30
WORK = "seq 50 >$VIVA_TASK && git add . && git commit -qm Work"
LOADED = "performance.getEntriesByType('navigation')[0].domContentLoadedEventEnd"
SERVED = "(it => it.responseEnd - it.requestStart)(performance.getEntriesByType('navigation')[0])"
WATCH = """text => { window.seen = new Promise(done => new MutationObserver(() => {
    if (document.body.textContent.includes(text)) requestAnimationFrame(() => done(Date.now()));
}).observe(document.body, {subtree: true, childList: true, characterData: true})) }"""
# The longest time between two frames, while it scrolls to the end and opens a comment.
SCROLL = """async () => {
    let longest = 0, before = performance.now();
    const frame = async () => {
        await new Promise(requestAnimationFrame);
        longest = Math.max(longest, performance.now() - before);
        before = performance.now();
    };
    while (scrollY + innerHeight < document.documentElement.scrollHeight - 1) scrollBy(0, innerHeight), await frame();
    [...document.querySelectorAll('p.add')].at(-1).click();
    await frame(), await frame();
    return longest;
}"""


def main():
    with daemon(4) as viva, chromium(viva.root) as browser:
        add_history(viva, 100_000)
        repo = make_repository(viva.root / "shop")
        batch(viva, WORK, 9, repo=[str(repo)], check="true")
        lines = "seq -f 'total += price(order, %g) * quantity  # in cents' 5000 >large.py"
        large = viva.run(f"{lines} && git add . && git commit -qm Large", repo=repo, check="true")["task_id"]
        drain(viva)
        sleeper = viva.run("exec sleep 3000")["task_id"]
        url = viva.call("web.start", port=0)["url"]
        page = browser.new_page(**DESKTOP)
        page.goto(f"file://{repo}")  # The browser's own start, with its fonts, is not the page's time.
        page.wait_for_timeout(2000)
        first, served = load(page, url), page.evaluate(SERVED)
        later = statistics.median(load(page, url) for _ in range(7))
        figure = f"{first:.0f} ms with nothing cached ({served:.0f} in the server), then {later:.0f} ms"
        report("the first page, 100,000 runs on record", figure, "300 ms")
        root, delays = page.url, [on_screen(viva, page, large, f"Title {number}.") for number in range(11)]
        report("an event on screen", f"{statistics.median(delays):.0f} ms, at most {max(delays):.0f}", "200 ms")
        idle(viva, page)
        taken = statistics.median(load(page, f"{root}tasks/{large}") for _ in range(3))
        assert page.locator("p.add").count() == 5000
        figure = f"opens in {taken:.0f} ms; the slowest frame takes {page.evaluate(SCROLL):.0f} ms"
        report("a diff of 5,000 lines", figure, "no stall")
        report("an event on screen, beside that diff", f"{on_screen(viva, page, large, 'Again.'):.0f} ms", "200 ms")
        page.goto("about:blank")
        viva.call("stop", id=sleeper)
        batch(viva, WORK, 90, repo=[str(repo)], check="true")
        drain(viva)
        page.wait_for_timeout(3000)
        first = [load(page, url) for _ in range(7)]
        figure = f"{statistics.median(first):.0f} ms, at most {max(first):.0f}"
        report("the first page, with 100 branches to merge", figure, "300 ms")
        busy_night(viva, page, large)


def busy_night(viva, page, task):
    page.wait_for_timeout(3000)
    delay = statistics.median(on_screen(viva, page, task, f"Busy {number}.") for number in range(5))
    report("an event on screen, with 100 branches to merge", f"{delay:.0f} ms", "200 ms")
    process = psutil.Process(viva.process.pid)
    before, began = sum(process.cpu_times()[:4]), time.monotonic()
    for number in range(100):
        viva.call("task.edit", id=task, title=f"Flood {number}.")
        page.wait_for_timeout(200)
    share = (sum(process.cpu_times()[:4]) - before) / (time.monotonic() - began)
    report("the daemon, with five events a second and that page open", f"{share:.0%} of a core")
    delays = [on_screen(viva, page, task, f"After {number}.") for number in range(11)]
    report(
        "an event on screen, right after those",
        f"{statistics.median(delays):.0f} ms, at most {max(delays):.0f}",
        "200 ms",
    )


def load(page, url):
    page.goto(url)
    page.wait_for_selector("#link.live")
    return page.evaluate(LOADED)


def on_screen(viva, page, task, title):
    time.sleep(0.3)
    page.evaluate(WATCH, title)
    began = time.time()
    viva.call("task.edit", id=task, title=title)
    return page.evaluate("seen") - began * 1000


def idle(viva, page):
    (server,) = [each for each in psutil.Process(viva.process.pid).children() if "vivactl.web" in each.cmdline()]
    page.wait_for_timeout(12_000)  # until the idle threads and connections have ended
    requests = []
    page.on("request", lambda request: requests.append(request))
    before = sum(server.cpu_times()[:2])
    page.wait_for_timeout(IDLE_SECONDS * 1000)
    used, memory = (sum(server.cpu_times()[:2]) - before) * 1000, server.memory_info().rss / 2**20
    figure = f"{len(requests)} requests and {used:.0f} ms of CPU in {IDLE_SECONDS} s; {memory:.0f} MiB"
    report("idle, with a page open", figure, "no polling")


if __name__ == "__main__":
    main()
