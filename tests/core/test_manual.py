"""The manual names everything, and its examples work."""

import re
import shlex
import subprocess
from pathlib import Path

import pytest
import typer

from support import clis
from support.harness import BIN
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
    return re.findall(r"<!-- tested -->\n```sh\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


def test_every_command_and_setting_is_documented_and_takes_json():
    found = dict(commands(typer.main.get_command(build())))
    assert [path for path in found if not re.search(rf"{' '.join(path)}\b", MANUAL)] == []
    assert [key for key in SETTINGS if not re.search(rf"\b{key}\b", MANUAL)] == []
    without = {path[1] for path, each in found.items() if not any("--json" in option.opts for option in each.params)}
    assert without <= {"mcp", "ui", "attach"}  # which take over the terminal


def test_links_lead_somewhere():
    for page in PAGES:
        for target in re.findall(r"\]\((?!http)([^)#]+)", page.read_text()):
            assert (page.parent / target).exists(), f"{page.name}: {target}"


@pytest.mark.parametrize("page", ["README.md", "docs/first-night.md"])
def test_the_examples_run_with_claude_code(stopped, repo, page):
    with ModelStub() as stub:
        work = {"shell": "if [ -w . ]; then date > t; git add t; git commit -qm Test; fi"}
        stub.play(
            lambda request: {"tool": "review_pass", "args": {}} if "is a review" in request.text else work,
            final="Done.",
        )
        clis.configure(stopped.home, stopped.owner_home, claude=stub)
        env = stopped.env | {"PATH": f"{stopped.bin}:{BIN}:{clis.PATH}"}
        script = "".join(examples(page))
        done = subprocess.run(["sh", "-ec", script], cwd=repo, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "Ready to merge" in done.stdout


@pytest.mark.parametrize("name", ["README", "docs/first-night"])
def test_a_chinese_twin_has_the_same_commands(name):
    def shape(page):
        return re.sub(r'"[^"]*"|#.*', "TEXT", "".join(examples(page)))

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
