"""One night through the real daemon, and the report on it as JSON, as text and in a browser."""

import json
import re
import shlex
import shutil
import subprocess

from support.browser import NAMES
from support.harness import git

HOSTILE = '<img src=x onerror="document.title=1"></blockquote><script>document.title=1</script>\x1b[2J\nFailed'
# A shell script stands in for the agent, and answers as Claude Code does.
AGENT = {"name": "agent", "command": "/bin/sh", "args": ["{prompt_file}"], "prompt": "text", "reader": "claude"}
# Run in a frame around the page, since the page itself allows no script.
PROBE = """<iframe src="report.html" width="375" height="700"></iframe><script>onload = () => {
  const page = frames[0].document, patch = page.querySelector(".patch"), folded = !patch.checkVisibility();
  page.querySelectorAll("summary").forEach(summary => summary.click());
  document.body.textContent = JSON.stringify({
    folded, opened: patch.checkVisibility(), overflow: page.documentElement.scrollWidth - 375, title: page.title,
    active: page.querySelectorAll("script, img, link, iframe").length, bars: page.querySelectorAll(".bar").length,
    background: getComputedStyle(page.body).backgroundColor, text: page.body.innerText,
  }).replace(/[<>&\\u00a0]/g, c => "\\\\u" + c.charCodeAt().toString(16).padStart(4, "0"))}</script>"""


def work(files, subject, summary, cost, then=""):
    steps = [f"printf %s {shlex.quote(content)} > {name}" for name, content in files.items()]
    steps += [f"git add . && git commit -qm {shlex.quote(subject)}"] if subject else []
    result = {"type": "result", "subtype": "success", "is_error": False, "result": summary, "total_cost_usd": cost}
    return "\n".join([*steps, then, f"printf '%s\\n' {shlex.quote(json.dumps(result))}"])


def live_a_night(viva, repo):
    viva.catalog(workers=[AGENT], engines=[{"id": "agent", "tool": "agent"}])
    for name in ("alice", "bob", "小林"):
        viva.member(name, engine="agent")
    place = {"repo": [str(repo)]}

    def run(text, to, *done, **options):
        return viva.call("run", text=text, to=to, prompt=work(*done), **place, **options)["task_id"]

    ids = {}
    store = {"store.py": "def save(order):\n    db.insert(order)\n"}
    said = "Orders now live in SQLite. I added a migration and kept the old reader for one release."
    ids["store"] = run(
        "Store orders in SQLite", "alice", store, "Add the order store", said, 1.25, check="test -f store.py"
    )
    export = {"export.py": "from store import save\n" + "#" * 300 + "\n"}
    said = "Added the CSV export on top of the new store."
    ids["export"] = run("Export orders as CSV", "bob", export, "Add CSV export", said, 0.5, after=[ids["store"]])
    said = "README 已改为中文，示例都运行过。"
    ids["zh"] = run("把 README 翻译成中文", "小林", {"README.md": "你好\n"}, "Translate the README", said, 0.25)
    said = "The README now starts with a three-line quick start."
    ids["quick"] = run("Add a quick start", "bob", {"README.md": "Quick start\n"}, "Add a quick start", said, 0.25)
    ids["stale"] = run("Add a licence", "alice", {"LICENSE": "MIT\n"}, "Add the MIT licence", "Added.", 0.25)
    broken = {"check": "echo '2 failed, 41 passed'; false"}
    ids["check"] = run("Upgrade to Django 6", "alice", {"deps": "6\n"}, "Upgrade", "All tests pass.", 2, **broken)
    ids["blocked"] = run("Use the async ORM", "bob", {}, "", "", 0, after=[ids["check"]])
    asks = "vivactl ask 'May I drop the v1 endpoints? Two clients still call them.' >/dev/null"
    ids["question"] = run("Retire the v1 API", "小林", {}, "", "Marked v1 as deprecated.", 0.5, asks)
    ids["idle"] = run("Look for flaky tests\nRun the suite ten times.", "小林", {}, "", HOSTILE, None)
    cache = work({"cache-$VIVA_EXECUTION.py": "cache = {}\n"}, "", "Search results are now cached.", 0.5)
    variants = viva.call("run.variants", text="Speed up search", to="alice,bob", prompt=cache, **place)
    ids["variants"] = variants[0]["task_id"]
    viva.call("schedule.add", name="triage", text="true", to="dev", cron="@yearly", condition="false", **place)
    viva.call("schedule.run", id="triage")
    for name in ids.keys() - {"blocked"}:
        viva.wait(ids[name])
    (repo / "LICENSE").write_text("GPL\n")
    git(repo, "add", ".")
    git(repo, "commit", "-qm", "Choose a licence")
    return ids


def in_browser(folder, *flags):
    browser = next(filter(None, map(shutil.which, NAMES)), None)
    assert browser, "this test needs Chromium"
    (folder / "probe.html").write_text(f'<meta charset="utf-8">{PROBE}')
    offline = ["--host-resolver-rules=MAP * ~NOTFOUND", "--disable-background-networking", "--no-proxy-server"]
    local = ["--no-sandbox", "--allow-file-access-from-files", f"--user-data-dir={folder}/profile"]
    command = [browser, "--headless", *offline, *local, *flags, "--dump-dom", (folder / "probe.html").as_uri()]
    env = {"HOME": str(folder), "PATH": "/usr/bin:/bin", "DBUS_SYSTEM_BUS_ADDRESS": "disabled:"}
    page = subprocess.run(command, env=env, capture_output=True, text=True, check=True).stdout
    return json.loads(re.search("<body>(.*)</body>", page, re.DOTALL)[1])


def test_the_report_is_right_about_a_night(viva, repo, tmp_path):
    assert "Nothing happened" in viva.ctl("report").stdout
    viva.call("config.set", key="integration", value=False)  # so that the forecast alone decides
    ids = live_a_night(viva, repo)
    first, second = f"{ids['variants']}/alice", f"{ids['variants']}/bob"
    report = viva.json("report", "--since", "12h")
    parts = ("questions", "ready", "held", "failed", "working", "done")
    found = {part: {e["id"]: e for e in report[part]} for part in parts}
    assert {part: set(entries) for part, entries in found.items()} == {
        "questions": {ids["question"]},
        "ready": {first, second, *(ids[name] for name in ("store", "export", "zh"))},
        "held": {ids["quick"], ids["stale"]},
        "failed": {ids["check"]},
        "working": {ids["blocked"]},
        "done": {ids["idle"]},
    }
    export, failed = found["ready"][ids["export"]], found["failed"][ids["check"]]
    assert export["after"] == [ids["store"]] and export["changes"][0]["files_changed"] == 1
    assert found["ready"][first]["changes"][0]["state"] == "uncommitted"
    assert failed["summary"] == "All tests pass." and "2 failed" in failed["check"]["output_tail"]
    assert ids["check"] in found["working"][ids["blocked"]]["why"]
    assert [(each["schedule"], each["cause"]) for each in report["skipped"]] == [("triage", "condition")]
    assert (report["runs"], report["cost_usd"], report["unpriced_runs"]) == (10, 6, 1)

    (forecast,) = report["forecasts"]
    assert forecast["clashes"] == [
        {"id": ids["stale"], "other": None, "files": ["LICENSE"]},
        {"id": ids["zh"], "other": ids["quick"], "files": ["README.md"]},
    ]
    chosen = first if first in forecast["order"] else second
    assert forecast["order"] == [ids["store"], ids["export"], chosen, ids["zh"]]
    assert forecast["held"] == [ids["quick"], ids["stale"]] and {chosen, *forecast["alternatives"]} == {first, second}

    text = viva.ctl("report", env={"COLUMNS": "70"}).stdout
    assert "5 ready to merge (2 with a warning), 2 held" in " ".join(text.split())
    headings = [line.split()[0] for line in text.split("\n\n", 1)[1].splitlines() if line[:1].isalpha()]
    assert headings == ["Needs", "Ready", "Held", "Conflict", "Failed", "Skipped", "Not", "Done,", "Cost"]
    assert "\x1b" not in text and max(map(len, text.splitlines())) <= 70
    viva.ctl("report", "--html", tmp_path / "report.html")

    # The order really merges, after which that work is no longer offered.
    for id in forecast["order"]:
        git(repo, "merge", "--no-edit", found["ready"][id]["changes"][0]["branch"])
    viva.call("variants.pick", id=ids["variants"], variant="bob")
    left = viva.call("report")
    assert [{entry["id"] for entry in left[part]} for part in ("ready", "held")] == [
        {second},
        {ids["quick"], ids["stale"]},
    ]
    assert viva.call("report", since="0s")["ready"] == []
    repo.rename(tmp_path / "moved")
    lost = viva.call("report")
    assert lost["ready"] == [] and ids["idle"] in [entry["id"] for entry in lost["done"]]
    assert "no git repository" in next(entry for entry in lost["questions"] if entry["id"] == ids["quick"])["why"]

    light, dark = in_browser(tmp_path), in_browser(tmp_path, "--blink-settings=preferredColorScheme=0")
    assert light["folded"] and light["opened"] and light["overflow"] <= 0 and light["bars"] == 10
    assert light["active"] == 0 and light["title"].startswith("Viva") and HOSTILE[:60] in light["text"]
    assert all(id in light["text"] for id in ids.values()) and "+你好" in light["text"]
    assert light["background"] != dark["background"]
