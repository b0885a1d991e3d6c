"""The manual names everything, and its examples work."""

import re
import shlex
import subprocess
from pathlib import Path

import pytest
import typer

from manual import transcript
from support import clis
from support.harness import BIN, git
from support.model_stub import ModelStub
from vivactl.app import build
from vivactl.daily import EXAMPLES
from vivad.model.settings import SETTINGS

ROOT = Path(__file__).parents[2]
PAGES = [*ROOT.glob("README*.md"), *(ROOT / "docs").rglob("*.md")]
MANUAL = "\n".join(page.read_text() for page in PAGES)


def commands(group, path=("vivactl",)):
    for name, command in group.commands.items():
        yield from commands(command, (*path, name)) if hasattr(command, "commands") else [((*path, name), command)]


def examples(page):
    return "\n".join(transcript.commands((ROOT / page).read_text()))


def test_every_command_and_setting_is_documented_and_takes_json():
    found = dict(commands(typer.main.get_command(build())))
    assert [path for path in found if not re.search(rf"{' '.join(path)}\b", MANUAL)] == []
    assert [key for key in SETTINGS if not re.search(rf"\b{key}\b", MANUAL)] == []
    without = {path[1] for path, each in found.items() if not any("--json" in option.opts for option in each.params)}
    assert without <= {"mcp", "ui", "attach"}  # which take over the terminal


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", page.read_text())
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_links_lead_somewhere():
    for page in [*PAGES, ROOT / "CHANGELOG.md"]:
        for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / (path or page.name)
            assert target.exists(), f"{page.name}: {path}"
            assert not anchor or anchor in anchors(target), f"{page.name}: {path}#{anchor}"


@pytest.mark.parametrize("readme", ["README.md", "README.zh.md"])
def test_the_readme_leads_to_every_page(readme):
    linked = (ROOT / readme).read_text().replace(".zh.md", ".md")
    pages = {str(page.relative_to(ROOT)).replace(".zh.md", ".md") for page in (ROOT / "docs").rglob("*.md")}
    assert [page for page in pages if f"({page})" not in linked] == []


def test_the_hand_written_pages_are_short():
    written = [page for page in PAGES if page.parent.name != "reference" and not page.name.endswith(".zh.md")]
    words = {str(page.relative_to(ROOT)): len(page.read_text().split()) for page in written}
    assert sum(words.values()) < 14_000, words


def test_the_guides_name_only_commands_and_options_that_exist():
    """Also in the examples that no test can run."""
    top = typer.main.get_command(build())
    known = {flag for _, each in [*commands(top), ((), top)] for option in each.params for flag in option.opts}
    for page in [*ROOT.glob("README*.md"), *(ROOT / "docs/guides").glob("*.md")]:
        for line in re.findall(r"(?m)(?:^|^\$ |`)vivactl ([a-z][^`#|\n]*)", page.read_text()):
            command, words = top, re.sub(r"'.*?'|\".*?\"", "TEXT", line).partition(" -- ")[0].split()
            while words and hasattr(command, "commands"):
                assert words[0] in command.commands, f"{page.name}: {line}"
                command = command.commands[words.pop(0)]
            own = {"--help", *(flag for option in command.params for flag in option.opts)}
            assert {word for word in words if word.startswith("--")} <= own, f"{page.name}: {line}"
        assert set(re.findall(r"`(--[a-z-]+)", page.read_text())) <= known | {"--help"}, page.name


def test_no_command_has_a_comment_which_zsh_would_take_for_arguments():
    blocks = "".join(re.findall(r"(?ms)^```sh\n(.*?)^```", MANUAL))
    assert [line for line in blocks.split("\n") + re.findall(r"(?m)^\$ .*", MANUAL) if " # " in line] == []


def test_the_readme_leads_to_a_landed_night_with_claude_code(stopped, repo):
    with ModelStub() as stub:
        stub.play({"shell": "date > t; git add t; git commit -qm Test"}, final="Done.")
        clis.configure(stopped.home, stopped.owner_home, claude=stub)
        env = stopped.env | {"PATH": f"{stopped.bin}:{BIN}:{clis.PATH}"}
        stopped.program("npm", "case $1 in ci) ;; test) test -s t ;; *) exit 1 ;; esac")
        script = examples("README.md")
        done = subprocess.run(["sh", "-ec", script], cwd=repo, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "1 ready to merge (1 proven)" in done.stdout and "check passed: npm test" in done.stdout
    assert git(repo, "log", "-1", "--format=%s", "main") == "Test"


@pytest.mark.parametrize("name", ["README", "docs/guides/first-night", "docs/guides/morning"])
def test_a_chinese_twin_has_the_same_commands(name):
    def shape(page):
        return re.sub(r'"[^"]*"|#.*', "TEXT", examples(page))

    assert shape(f"{name}.zh.md") == shape(f"{name}.md") != ""


def test_help_starts_with_the_daily_commands(stopped):
    shown = subprocess.check_output([BIN / "vivactl", "--help"], env=stopped.env, text=True)
    listed = re.findall(r"^│ ([a-z]+) ", shown, re.MULTILINE)
    assert listed[:10] == list(EXAMPLES)


@pytest.mark.parametrize("name", EXAMPLES)
def test_a_daily_command_shows_an_example_that_it_accepts(name):
    command = typer.main.get_command(build(name)).commands[name]
    context = command.make_context(name, shlex.split(EXAMPLES[name])[2:])
    assert EXAMPLES[name] in command.get_help(context)


def test_the_demo_mends_one_task_holds_one_and_lands_the_rest(stopped):
    env = stopped.env | {"PATH": f"{BIN}:{stopped.env['PATH']}"}
    done = subprocess.run([ROOT / "scripts/demo_night"], env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    for part in ("2 ready to merge (2 proven), 1 held", "1 of 2, for a failed check", "tests deleted", "Landed 2"):
        assert part in done.stdout, done.stdout
