"""The Chinese catalog is whole, and the daemon's English sentences are retold from it."""

import runpy
import time
from pathlib import Path

import pytest
from babel.messages import Catalog
from jinja2 import Environment

from vivactl.templates import TRANSLATING
from vivactl.text import fold, width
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
        "在干净的检出里，`make` 不通过。它只在自己的目录里能通过。"
    ),
    "the daemon was not running; catching up is off": "守护进程当时没有运行；未开启补跑",
    "2 firings in a row failed; the last: x2hp6pp failed (stalled)": (
        "连续 2 次触发都失败了；最近一次：x2hp6pp 失败（卡住）"
    ),
    "See `vivactl diff t1`. To send it, run `vivactl deliver t1 --follow`.": (
        "请看 `vivactl diff t1`。如要发出，运行 `vivactl deliver t1 --follow`。"
    ),
    "At 09:00 on Monday through Friday (Asia/Shanghai)": "每周一至周五 09:00（Asia/Shanghai）",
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
