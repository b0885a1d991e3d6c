"""Events, notices and settings are declared once."""

import importlib
import json
import re
import shlex
import zlib
from pathlib import Path
from typing import get_args

import msgspec
import pytest

from reference.comments import UndescribedError, described
from reference.figures import filled, spelt
from reference_tables import pages
from vivad.model.notice import NextStep, Notice, Verb
from vivad.protocol.address import short_path

ROOT = Path(__file__).parents[2]


def test_the_reference_tables_are_current():
    for name, text in pages().items():
        assert (ROOT / "docs/reference" / name).read_text() == text, "Run `python scripts/reference_tables.py`."


@pytest.mark.parametrize(
    ("number", "unit", "text"),
    [
        (2**20, "", "1,048,576"),
        (16 << 20, "bytes", "16 MiB"),
        (103, "bytes", "103 bytes"),
        (3600.0, "seconds", "1 hour"),
        (90, "seconds", "90 seconds"),
        (0.25, "seconds", "0.25 seconds"),
    ],
)
def test_a_figure_is_spelt_exactly(number, unit, text):
    assert spelt(number, unit) == text


def test_descriptions_are_read_from_comments_and_a_missing_one_is_refused(tmp_path, monkeypatch):
    source = """from typing import Literal
Side = Literal[
    "left",  #: After it.
    # For maintainers.
    #: Above it,
    #: on two lines.
    "right",
]
class Box:
    width: int  #: Across.
    depth: int  # For maintainers.
"""
    (tmp_path / "declared_for_reference.py").write_text(source)
    monkeypatch.syspath_prepend(tmp_path)
    module = importlib.import_module("declared_for_reference")
    assert described(module, "Side") == {"left": "After it.", "right": "Above it, on two lines."}
    assert described(module, "Box", every=False) == {"width": "Across."}
    with pytest.raises(UndescribedError, match="`depth`"):
        described(module, "Box")


def test_a_limit_is_read_from_a_constant_a_type_or_a_field(monkeypatch):
    monkeypatch.setattr("vivad.protocol.address.MESSAGE_LIMIT", 3 << 10)
    text = "{vivad.protocol.address.MESSAGE_LIMIT:bytes} {vivad.model.options.Rounds} {vivad.api.server.Message.id}"
    assert filled(text + " {cwd}") == "3 KiB 20 128 {cwd}"


@pytest.mark.parametrize(
    ("step", "hint"),
    [
        (NextStep("answer", "x1"), 'vivactl continue x1 "ANSWER"'),
        (NextStep("resume_account", "claude", "Log in, or"), "Log in, or `vivactl account resume claude`."),
        (NextStep(advice="Open {its} terminal."), "Open {its} terminal."),
    ],
)
def test_a_hint_is_made_from_the_action(step, hint):
    assert Notice(id="x1", kind="hold", text="", action=step, at="").hint == hint


def test_every_action_has_a_command_in_which_a_name_stays_one_word():
    assert all("vivactl " in NextStep(verb, "x1").hint for verb in get_args(Verb))
    assert shlex.split(NextStep("resume_account", "Ann's $work; 二").hint)[3:] == ["Ann's $work; 二"]


def test_a_notice_without_an_action_keeps_its_hint():
    row = {"id": "x1", "kind": "failure", "text": "", "action": None, "hint": "vivactl why x1", "at": ""}
    assert msgspec.convert(row, Notice).hint == "vivactl why x1"


def test_a_notice_and_its_event_reach_a_client(viva):
    run = viva.wait(viva.call("run", text="exit 3", to="dev", no_repo=True)["task_id"])
    (notice,) = viva.call("status")["attention"]
    assert notice["action"] == {"do": "why", "id": run["id"], "advice": ""}
    assert notice["hint"] == f"vivactl why {run['id']}"
    viva.call("config.set", key="max_running", value=7)
    assert viva.events("config.changed")[-1]["data"] == {"key": "max_running", "from": 4, "to": 7}


def test_a_program_that_follows_the_reference_can_call_the_socket_and_verify_an_export(viva, tmp_path, monkeypatch):
    viva.call("task.add", text="修复登录", no_repo=True)
    (example,) = re.findall(r"```python\n(.*?)```", (ROOT / "docs/reference/protocol.md").read_text(), re.DOTALL)
    printed = []
    with short_path(f"{viva.home}/vivad.sock") as socket:
        monkeypatch.setenv("VIVA_HOME", str(Path(socket).parent))
        exec(example, names := {"print": printed.append})
        names["socket"].close()
    assert printed == [[]]

    viva.call("export", path=str(tmp_path / "export"))
    formats = (ROOT / "docs/reference/formats.md").read_text()
    for number, line in enumerate((tmp_path / "export/records/tasks.jsonl").read_bytes().splitlines(), 1):
        before, _, check = line.rpartition(b',"_check":"')
        assert check == b'%08x"}' % zlib.crc32(before, number)
        assert ", ".join(f"`{name}`" for name in json.loads(before + b"}")) in formats
    assert number == 1
