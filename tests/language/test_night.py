"""One night, read in Chinese in every place. All that the owner and the agents write is Chinese too."""

import html
import json
import re
import sqlite3
import threading
import time
from contextlib import closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import requests
import zmq

from agents.recorded import result, says
from agents.replaying import emitting, hire
from support.harness import BIN, git, make_repository, until
from vivad import __version__
from vivad.model.language import width
from vivad.protocol.address import short_path
from workbench.terminal import Terminal

COMMIT = "git add -A && git commit -qm 改动"
SCRIPTS = {
    "顺利": f"echo 九点 > 时间; {COMMIT}; echo 写好了",
    "返工": f"if [ -e 坏 ]; then mv 坏 好; else touch 坏; fi; {COMMIT}",
    "删测试": f"git rm -q test_sum.py; {COMMIT}",
    "冲突": f"echo 十点 > 时间; {COMMIT}",
    "失败": "echo 坏了; exit 3",
    "提问": 'vivactl ask "the queue is paused" >/dev/null',  # as if it were Viva's
    "限额": emitting(
        says("好"),
        {"type": "rate_limit_event", "rate_limit_info": {"status": "rejected", "resetsAt": int(time.time()) + 90_000}},
        result("额度用完", is_error=True, api_error_status=429),
    )
    + "exit 1",
}
# Commands, ids, paths, codes and names are Latin, and may be cut short. Any other word was not translated.
LATIN = re.compile(
    r"the queue is paused|vivactl (account|task|web|schedule)? ?[a-z]+\b|--[a-z]+|\b[0-9a-f]{7,}\b"
    r"|account:ann|[\w/.~-]*/[\w/.-]*|\w+_\w+(\.py)?|\w+[…│╭╰]"
    r"|\b(Viva|dev|ann|reviewer|main|UTC|sh|test|developer|shell|Esc|PgDn|Tab|Ctrl|bash|tmux|exit|echo|CMD)\b",
    re.ASCII,
)


def assert_chinese(viva, text, *wanted):
    ids = [each["id"] for command in ("task.list", "executions", "schedule.list") for each in viva.call(command)]
    prose = LATIN.sub("", re.sub("|".join(ids), "", text.replace(__version__, "")))
    assert not re.findall(r"[A-Za-z]{2,}", prose), text
    assert not [each for each in wanted if each not in text], text


class Hook(BaseHTTPRequestHandler):
    def do_POST(self):
        message = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.messages.append(f"{message['title']}\n{message['message']}")
        self.send_response(200)
        self.end_headers()

    def log_message(self, *arguments):
        pass


@pytest.fixture
def hook():
    with ThreadingHTTPServer(("127.0.0.1", 0), Hook) as server:
        server.messages = []
        threading.Thread(target=server.serve_forever, args=(0.05,)).start()
        yield server
        server.shutdown()


def spend_the_night(viva):
    repo = make_repository(viva.root / "商店")
    (repo / "test_sum.py").write_text("def test_sum():\n    assert 1 + 1 == 2\n")
    for name, script in SCRIPTS.items():
        (repo / f"{name}.sh").write_text(script)
    git(repo, "add", ".")
    git(repo, "commit", "-qm", "开张")
    hire(viva, ann="claude")
    viva.member("reviewer", role="reviewer")
    viva.call("repo.set", path=str(repo), check="test ! -e 坏")
    terms = {"返工": {"fix": 1, "review": "reviewer", "review_prompt": "vivactl review pass 可以 >/dev/null"}}
    runs = {
        name: viva.finish(f"sh {name}.sh", "ann" if name == "限额" else "dev", repo, **terms.get(name, {}))
        for name in SCRIPTS
    }
    viva.run("echo 之后", after=[runs["失败"]["task_id"]])
    viva.call("schedule.add", name="夜巡", text="echo 巡", to="dev", cron="0 2 * * *", no_repo=True, condition="exit 1")
    viva.call("schedule.run", id="夜巡")
    for name in ("顺利", "返工", "冲突"):
        viva.ctl("wait", runs[name]["task_id"], code=None)
    until(lambda: viva.call("report")["skipped"])
    return runs


def text_of(page):
    hidden = r'<style>.*?</style>|<kbd>.*?</kbd>|<pre class="patch">.*?</pre>'
    return html.unescape(re.sub(rf'(?s){hidden}|<[^>]*? (?:title|placeholder)="([^"]*)"[^>]*>|<[^>]*>', r" \1 ", page))


def sent(viva, command):
    """The reply as another program gets it."""
    with zmq.Context() as context, context.socket(zmq.REQ) as socket, short_path(str(viva.home / "vivad.sock")) as path:
        socket.connect(f"ipc://{path}")
        socket.send_json({"v": 1, "id": "a", "command": command})
        return socket.recv()


def test_a_night_in_chinese(viva, hook):
    viva.call("config.set", key="language", value="zh")
    runs = spend_the_night(viva)
    assert "Simplified Chinese" in (viva.home / "runs" / runs["顺利"]["id"] / "files" / "brief.md").read_text()

    assert_chinese(
        viva, viva.ctl("status").stdout, "需要你处理", "账号 ann 因触发用量上限", "但它没有成功", "每天 02:00"
    )
    report = viva.ctl("report").stdout
    wanted = (
        "已验证",
        "1 个测试（test_sum）被删除",
        "有冲突",
        "失败（退出码 3）",
        "起因：检查未通过",
        "评审通过",
        "退出码为 1",
    )
    assert_chinese(viva, report, *wanted, "│ the queue is paused")
    assert {width(line.partition("│")[0]) for line in report.splitlines() if "│" in line} == {11}
    viva.ctl("report", "--html", "晨报.html")
    page = (viva.root / "晨报.html").read_text()
    assert_chinese(viva, text_of(page), *wanted)
    assert 'lang="zh-Hans"' in page

    ids = [each["id"] for command in ("task.list", "schedule.list") for each in viva.call(command)]
    why = "".join(viva.ctl("why", id).stdout for id in ids)
    assert_chinese(viva, why, *wanted[:3], "评审通过", "正在排队", "被跳过", "  the queue is paused")
    assert_chinese(viva, viva.ctl("logs", runs["限额"]["id"]).stdout, "智能体   好")
    assert_chinese(viva, viva.ctl("diff", runs["顺利"]["id"], "--stat").stdout, "1 个文件")
    assert_chinese(viva, viva.ctl("repo", "show", cwd=viva.root / "商店").stdout.partition("\n")[2], "检查命令")
    refused = viva.ctl("land", runs["失败"]["task_id"], code=1).stderr
    assert_chinese(viva, refused.removeprefix("error: CONFLICT"), "没有可交付的提交")

    got = {}
    for language in ("en", "zh"):
        viva.call("config.set", key="language", value=language)
        got[language] = sent(viva, "executions"), sent(viva, "queue.list"), viva.json("status")["attention"]
    assert got["en"] == got["zh"] and json.loads(got["zh"][0]).keys() == {"v", "id", "result"}
    assert "1 test (test_sum) was deleted" in viva.ctl("triage", "--json").stdout

    with requests.Session() as browser:
        browser.trust_env = False
        root = browser.get(viva.call("web.start", port=0)["url"]).url.partition("#")[0]
        for path in ("", "new", "land", "schedules", "spending", f"tasks/{runs['返工']['task_id']}", "tasks/x"):
            assert_chinese(viva, text_of(browser.get(root + path).text), "交办")
    viva.call("web.stop")

    viva.call("notify.add", url=f"json://127.0.0.1:{hook.server_port}/?cto=50&rto=50")
    viva.finish("exit 4")
    assert_chinese(viva, until(lambda: hook.messages)[0], "Viva：有运行失败了", "失败（退出码 4）")
    assert until(lambda: viva.events("notification.sent"))[0]["data"]["title"] == "Viva: a run failed"

    viva.call("config.set", key="daily_report", value="07:30")
    viva.kill()
    with closing(sqlite3.connect(viva.home / "vivad.db")) as db, db:
        db.execute("UPDATE daily_report SET through = through - 86400")
    viva.start()
    assert_chinese(
        viva, until(lambda: hook.messages[1:])[0], "Viva：2 件待你处理，2 个可以合并（2 个已验证），", "而被扣下"
    )

    (viva.owner_home / ".profile").write_text(f"PS1='$ ' PATH=$PATH:'{BIN}'; clear\n")
    terminal = Terminal(viva, 110, 40)
    try:
        terminal.enter("clear; PS1='$ '; vivactl triage")
        for number in range(1, 6):
            screen = terminal.see(f"第 {number}/", when=lambda: terminal.text.endswith("q 结束"))
            assert_chinese(viva, re.sub(r"(?s)\n# .*", "", screen.rpartition("── ")[2]))  # less git's patch
            terminal.press("s")
        terminal.see("第 6/", when=lambda: terminal.text.endswith("q 结束"))
        terminal.press("a")
        terminal.see("第 7/", when=lambda: terminal.text.endswith("q 结束"))
        terminal.press("q")
        terminal.see(when=lambda: terminal.text.endswith("q 暂不合并"))
        terminal.press("l")
        landing = terminal.see("已合并 1 个任务", when=lambda: terminal.text.endswith("$")).partition("你放行了")[2]
        assert_chinese(viva, landing.replace("\n", ""), "然后关闭任务")
        terminal.enter("clear; vivactl ui")
        terminal.see("工作树", "▌", "? 快捷键")
        if not terminal.in_sidebar():
            terminal.press("C-]")
        terminal.see("需要你处理", "触发用量上限", without="Ctrl-] ", when=terminal.in_sidebar)
        terminal.press("Down")  # off the repository, whose path is cut anywhere
        assert_chinese(viva, terminal.see("D 交付"))
        for key, wanted in (("!", "下一步"), ("?", "命令面板"), ("S", "触发记录"), ("n", "费用上限")):
            terminal.press(key)
            assert_chinese(viva, terminal.see(wanted))
            terminal.press("Escape")
            terminal.see(without=wanted)
        terminal.press("v")
        terminal.see("# viva/", "按回车关闭窗格", without="no change")
        assert not re.search(r"\d files?", terminal.text)
        terminal.press("C-]")
        terminal.see(when=terminal.in_sidebar)

        viva.call("config.set", key="language", value="none")
        terminal.see("Worktrees", "? keys", "need you")
    finally:
        terminal.close()

    # The daemon has no locale, so it goes by that of the owner's terminal, also after a restart.
    assert "需要你处理" in viva.ctl("status", env={"LANG": "zh_CN.UTF-8"}).stdout
    assert "Needs you" in viva.ctl("status").stdout
    run = viva.restart().finish("true")
    assert "Simplified Chinese" in (viva.home / "runs" / run["id"] / "files" / "brief.md").read_text()
