"""The Chinese catalog is whole, and the daemon's English sentences are retold from it."""

import re
import runpy
import time
from itertools import product
from pathlib import Path
from string import Formatter

import pytest
from babel.messages import Catalog
from jinja2 import Environment

from viva_supervisor.bubblewrap import remedy
from vivactl.templates import TRANSLATING
from vivactl.text import fold, width
from vivad.model.cron import Cron
from vivad.model.language import language_of, locale_of, notice_text, retold, speaking
from vivad.model.retelling import LONGEST

SCRIPT = runpy.run_path(str(Path(__file__).parents[2] / "scripts" / "translations.py"))


def test_every_message_is_translated_and_compiled():
    catalog = SCRIPT["load"]()
    assert not list(SCRIPT["problems"](catalog, SCRIPT["extract"]())), "run scripts/translations.py"
    assert SCRIPT["COMPILED"].read_bytes() == SCRIPT["compiled"](catalog), "run scripts/translations.py"


def test_each_kind_of_fault_in_a_catalog_is_found():
    source = 'from vivad.model.language import *\ntr("New"); tr("Empty"); tr("Unsure"); tr("In {place}")\n'
    source += """english(f"Task {task.id} {'won' if won else 'lost'}")"""
    wanted = [*SCRIPT["in_python"](source), *SCRIPT["in_template"]('{{ trn("{n} run", "{n} runs", 2) }}')]
    catalog = Catalog("zh")
    for id, string in {"Empty": "", "Old": "旧", "In {place}": "在 {where}"}.items():
        catalog.add(id, string)
    catalog.add("Unsure", "不确定", flags=["fuzzy"])
    catalog.add(("{n} run", "{n} runs"), ("{n} 次运行",))
    catalog.add("Task {id} won", "任务 {id:phrase} 赢了", context="retold")
    catalog.add("Task {id} lost", "任务 {id:typo} 输了", context="retold")
    found = sorted(problem.partition(":")[0] for problem in SCRIPT["problems"](catalog, wanted))
    assert found == ["fuzzy", *["its placeholders differ"] * 2, "missing", "stale", "untranslated"]


def test_a_refusal_needs_no_mark():
    source = """
def refuse(task, late):
    cause, hint = "is late" if late else f"has {task.n} runs", "Wait."
    raise VivaError("CONFLICT", f"task {task.id} {cause}", hint if late else task.hint)
"""
    found = {text for _, text, _ in SCRIPT["in_refusals"](source)}
    assert found == {"task {id} is late", "task {id} has {n} runs", "Wait."}


@pytest.mark.parametrize(
    ("environ", "language"),
    [
        ({}, None),
        ({"LANG": "C.UTF-8"}, None),
        ({"LANG": "zh_CN.UTF-8"}, "zh"),
        ({"LANG": "de_DE.UTF-8"}, "en"),
        ({"LANG": "zh_CN.UTF-8", "LC_MESSAGES": "en_US.UTF-8"}, "en"),
        ({"LC_MESSAGES": "en_US", "LC_ALL": "zh-Hans", "LANGUAGE": ""}, "zh"),
        ({"LC_ALL": "en_US", "LANGUAGE": "ja:zh_CN:en"}, "zh"),
        ({"LC_ALL": "C", "LANGUAGE": "zh_CN"}, None),
    ],
)
def test_the_language_of_a_locale(environ, language):
    assert language_of(locale_of(environ)) == language


RETOLD = {
    "On mini it ran without /a b, /c.d. Its files stay on mini, in /my x.": (
        "在 mini 上运行时缺少 /a b、/c.d。它的文件留在 mini 的 /my x。"
    ),
    "failed (exit code 3)": "失败（退出码 3）",
    "stopped (timeout, check_failed). It was still at work after 1h30m.": (
        "已停止（超时、检查未通过）。运行 1 小时 30 分钟后仍未结束。"
    ),
    "account max (opus) is on hold after a failed login (auth_failed), until the login changes, or else "
    "Tue 29 Feb 07:05": "账号 max (opus) 因登录失败（auth_failed）而暂停，直到登录信息更新，或最迟 2月29日 周二 07:05",
    "It conflicts with main in a.py, failed.": "与 main 在 a.py、failed 中有冲突。",
    "`make` fails in a clean checkout. It passes only in its own folder.": (
        "在干净的工作目录里，`make` 不通过。它只在自己的目录里能通过。"
    ),
    "the daemon was not running; catching up is off": "守护进程当时没有运行；未开启补跑",
    "2 firings in a row failed; the last: x2hp6pp failed (stalled)": (
        "连续 2 次触发都失败了；最近一次：x2hp6pp 失败（卡住）"
    ),
    "See `vivactl diff t1`. To send it, run `vivactl deliver t1 --follow`.": (
        "请看 `vivactl diff t1`。如要发出，运行 `vivactl deliver t1 --follow`。"
    ),
    "At 09:00 on Monday through Friday (Asia/Shanghai)": "每周一至周五 09:00（Asia/Shanghai）",
    "CI failed on a/b#1, and no round was started: the queue is paused": "CI 未通过：a/b#1，但没有启动返工：队列已暂停",
    "task t1 is held: a file of 60 MB (big)": "任务 t1 已被扣下：有一个 60 MB 的文件（big）",
    "there is no task, execution or schedule 'x'": "找不到任务、运行或定时任务 'x'",
    remedy("PATH"): "请安装 bubblewrap：`sudo apt install bubblewrap`，或你系统里的同名软件包。",
    # Others' words stay, whatever they look like.
    "review passed it (x2hp6pp, on 0123abcd)": "review 评审通过（x2hp6pp，针对提交 0123abcd）",
    "The CLI reported: the queue is paused. It was stopped {0}.": (
        "命令行工具报告：the queue is paused. It was stopped {0}."
    ),
    "The check `failed. the queue is paused` failed.": "检查 `failed. the queue is paused` 未通过。",
    "It could not start: something new. Quite new": "未能启动：something new. Quite new",
    "Nobody marked this. the queue is paused": "Nobody marked this. the queue is paused",
    "The build failed": "The build failed",
}


@pytest.mark.parametrize("sentence", RETOLD)
def test_retelling(sentence):
    assert retold(sentence) == sentence
    with speaking("zh"):
        assert retold(sentence) == RETOLD[sentence]
        assert notice_text("question", sentence) == sentence


SAMPLES = {"number": "7", "run": "x123456", "file": "甲/乙", "time": "Tue 29 Feb 07:05", "duration": "7h"}
SAMPLES |= dict.fromkeys(("retold", "list", "clauses"), "check failed") | {"cron": "Every minute"}


def test_no_template_hides_another():
    """Each sentence comes out with no English word but those of its own translation."""
    for message in (each for each in SCRIPT["load"]() if each.context == "retold"):
        kinds = {name: kind for _, name, kind, _ in Formatter().parse(message.string) if name}
        sentence = re.sub(r"\{(\w+).*?\}", lambda found, kinds=kinds: SAMPLES.get(kinds[found[1]], "甲"), message.id)
        with speaking("zh"):
            words = set(re.findall("[A-Za-z]{2,}", retold(sentence)))
        assert words <= set(re.findall("[A-Za-z]{2,}", re.sub(r"\{.*?\}", "", message.string))), sentence


CRON = {
    "*/15 * * * *": "每 15 分钟",
    "5 */2 * * *": "每 2 小时，第 5 分",
    "*/10 9-17 * * 1-5": "每周一至周五 09:00 至 17:59 之间每 10 分钟",
    "0 9,18 1,15 * *": "每月 1 日、15 日 09:00、18:00",
    "0 0 1 1 *": "每年 1 月 1 日 00:00",
    "0 3 L */3 *": "每 3 个月最后一天 03:00",
    "0 9 * * 1#2": "每月第 2 个周一 09:00",
    "0 9 13 * 5": "每月 13 日以及每周五 09:00",
}


@pytest.mark.parametrize("expression", CRON)
def test_a_cron_rule_in_chinese(expression):
    with speaking("zh"):
        assert retold(Cron(expression, "UTC").words()) == f"{CRON[expression]}（UTC）"


def test_no_cron_rule_stays_in_english():
    times = product(
        ["*", "0", "5", "*/7", "1-9", "0-30/5", "1,2,3,4,5", "1-9,30"], ["*", "2", "*/5", "9-17", "1,8-20/3"]
    )
    dates = product(
        ["*", "1", "L", "LW", "1,15,L", "*/2", "3-9,20"],
        ["*", "1", "*/3", "1,6-8"],
        ["*", "0", "1-5", "*/2", "5L", "1#2,6"],
    )
    rules = [f"{' '.join(each)} {date}" for each in times for date in ("* * *", "2 3 4")]
    rules += [f"{time} {' '.join(each)}" for each in dates for time in ("0 2", "*/5 *")]
    with speaking("zh"):
        said = {rule: retold(Cron(rule, "UTC").words()) for rule in rules}
    assert not {rule: words for rule, words in said.items() if re.search("[a-z]", words)}


@pytest.mark.parametrize(
    "piece", ["failed. ", "cancelled: ", "failed (", "The a. ", " `", "; ", "(", "a through ", " "]
)
def test_retelling_is_bounded(piece):
    began = time.process_time()
    with speaking("zh"):
        for end in ("", ")", "`.", " skipped"):
            assert retold(piece * ((LONGEST - 10) // len(piece)) + end + "."[: not end]) is not None
    assert time.process_time() - began < 2


def test_a_template_keeps_markup_and_escapes_text():
    environment = Environment(autoescape=True)
    environment.globals.update(TRANSLATING)
    source = '{% set code %}<code>x</code>{% endset %}{{ tr("It was refused {hosts}. To allow that: {command}", '
    with speaking("zh"):
        page = environment.from_string(source + "hosts=hosts, command=code) }}").render(hosts="<b>\0command\0")
    assert page == "访问 &lt;b&gt;\ufffdcommand\ufffd 被拒绝。如需允许：<code>x</code>"


def test_chinese_is_folded_between_characters_and_behind_its_bar():
    with speaking("zh"):
        lines = fold("    智能体 │ 已经把登录后的跳转修好，见 src/login/redirect.py（含测试）。", 36)
    assert lines == [
        "    智能体 │ 已经把登录后的跳转修",
        "           │ 好，见 ",
        "           │ src/login/redirect.py",
        "           │ （含测试）。",
    ]
    assert max(map(width, lines)) <= 36
