"""Each guide's examples run, and print what the guide shows. `VIVA_REFRESH_GUIDES=1` renews what differs."""

from pathlib import Path

import pytest

from manual.reader import reader_in
from support.clis import write_files
from support.harness import git
from support.knowledge import claude_transcript
from workbench.terminal import Terminal

GUIDES = Path(__file__).parents[2] / "docs/guides"


def hand_over(reader, *texts, **options):
    for text in texts:
        reader.viva.run(text, repo=reader.shop, **options)
    reader.settle()


def morning(reader, *texts):
    git(reader.shop, "push", "-q", "origin", "main")
    reader.viva.call("repo.set", path=str(reader.shop), unset=["review"])
    hand_over(reader, *texts)


def existing_work(reader):
    git(reader.shop, "worktree", "add", "-qb", "feat/pay", "../shop-pay")
    reader.hub.issues = [{"labels": []}] * 41
    reader.hub.add_issue("The cart loses its coupon")


def access(reader):
    write_files(reader.viva.owner_home, {"data/orders.csv": ""})


def providers(reader):
    write_files(reader.viva.owner_home, {"deepseek.key": "sk-dummy-0123456789abcdef\n"})


def knowledge(reader):
    skill = "---\nname: release\ndescription: How to cut a release.\n---\nTag it.\n"
    hand_over(reader, "How is the orders table laid out?", to="reviewer")
    write_files(reader.viva.owner_home, {".claude/skills/release/SKILL.md": skill})
    claude_transcript(reader.viva.owner_home / ".claude/projects/shop/1.jsonl", "s-1", "Why is the coupon lost?")


def trouble(reader):
    hand_over(reader, "Upgrade the router", fix=0)


def use_the_workbench(reader):
    """With the keys that its guide has just set."""
    terminal = Terminal(reader.viva)
    try:
        terminal.enter(f"cd {reader.shop}")
        terminal.open()
        terminal.see("shop", "Agents", when=terminal.in_sidebar)
        terminal.press("t")
        terminal.see("Ctrl-q ", when=lambda: not terminal.in_sidebar())
        terminal.press("C-q")
        terminal.see(without="Ctrl-q ", when=terminal.in_sidebar)
        terminal.press("F10")
        terminal.see("left with 0")
    finally:
        terminal.close()


BEFORE = {
    "morning": lambda it: morning(it, "Add a CSV export", "Speed up the tests", "Show prices in euros"),
    "morning.zh": lambda it: morning(it, "增加 CSV 导出", "加快测试", "用欧元显示价格"),
    "existing-work": existing_work,
    **{each.__name__: each for each in (access, providers, knowledge, trouble)},
}
# The pages of one reading share a daemon, and each goes on where the last left off.
READINGS = [
    "first-night morning",
    "first-night.zh morning.zh",
    "repository existing-work coordinator workbench",
    "access knowledge providers schedules trouble",
]


@pytest.mark.parametrize("pages", READINGS)
def test_a_reader_sees_what_the_guides_show(tmp_path, pages):
    with reader_in(tmp_path) as reader:
        if "first-night" not in pages:
            reader.viva.call("member.starters")
        if "repository" not in pages and "first-night" not in pages:
            reader.viva.call("repo.set", path=str(reader.shop), check="npm test")
        if ".zh" in pages:
            reader.viva.env["LANG"] = "zh_CN.UTF-8"
            reader.viva.call("config.set", key="language", value="zh")
        for name in pages.split():
            reader.begin(name.removesuffix(".zh"))
            BEFORE.get(name, lambda _: None)(reader)
            reader.follow(GUIDES / f"{name}.md")
            assert bool(reader.viva.call("report")["failed"]) == (name == "trouble")
            if name == "workbench":
                use_the_workbench(reader)
