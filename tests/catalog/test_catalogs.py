import asyncio
import json

import pytest

from vivad.agents.catalog import probe as probing
from vivad.agents.catalog.files import Catalogs
from vivad.agents.catalog.records import Engine, Secret, Worker
from vivad.model.errors import VivaError

LOCAL = {"id": "本地", "tool": "claude", "model": "m", "env": {"ANTHROPIC_BASE_URL": "http://127.0.0.1:8099"}}


def save(folder, kind, *entries):
    (folder / f"{kind}.json").write_text(json.dumps({kind: entries}))


def test_every_shipped_worker_has_an_engine_that_names_no_model(tmp_path):
    catalog = Catalogs(tmp_path).current()
    assert list(catalog.workers) == ["claude", "codex", "gemini", "opencode", "pi", "qwen", "hermes", "kimi", "shell"]
    assert {e.id: (e.tool, e.model) for e in catalog.engines.values()} == {
        name: (name, None) for name in catalog.workers
    }
    assert catalog.role("reviewer").allowed_modes == ["read_only"]
    with pytest.raises(VivaError, match="no engine 'clod'; the catalog has claude, codex"):
        catalog.engine("clod")


def test_the_owners_files_add_and_override_field_by_field(tmp_path):
    catalogs = Catalogs(tmp_path)
    shipped = catalogs.current()
    assert catalogs.current() is shipped
    moved = {"name": "claude", "command": "/opt/claude", "env": {"MINE": "1"}}
    save(tmp_path, "workers", moved, {"name": "x", "command": "/bin/x"})
    pretty = json.dumps({"engines": [LOCAL]}, indent=2, ensure_ascii=False).replace("\n", "\r\n")
    (tmp_path / "engines.json").write_bytes(f"\r\n{pretty}\r\n\r\n".encode("utf-8-sig"))
    catalog = catalogs.current()
    assert catalogs.problem is None
    assert (catalog.worker("claude").command, catalog.worker("x").command) == ("/opt/claude", "/bin/x")
    assert catalog.worker("claude").args == shipped.worker("claude").args
    assert catalog.worker("claude").env == shipped.worker("claude").env | {"MINE": "1"}
    assert catalog.engine("本地").model == "m"


@pytest.mark.parametrize(
    ("kind", "content", "said"),
    [
        ("engines", '{"engines": [\n{"id": "a",}]}', "line 2"),
        ("engines", '{"roles": []}', 'expected {"engines": [...]}'),
        ("engines", [{"tool": "claude"}], "entry 1: expected an object with a string in field `id`"),
        ("engines", [{"id": "a"}], "entry 'a': Object missing required field `tool`"),
        ("engines", [{"id": "claude", "modle": "x"}], "entry 'claude': Object contains unknown field `modle`"),
        ("engines", [{"id": "claude", "args": "-x"}], "in field `args`"),
        ("engines", [{"id": "claude", "env": {"A": "\0"}}], "in field `env"),
        ("engines", [{"id": "claude", "secrets": {"KEY": {}}}], "either `env` or `file`"),
        ("engines", [{"id": "claude"}, {"id": "claude"}], "entry 2: field `id` repeats"),
        ("workers", [{"name": "../x", "command": "x"}], "up to 64 characters - in field `name`"),
        ("engines", "", 'expected {"engines": [...]}'),
        ("engines", [{"id": "claude", "model": "\ud800"}], "entry 'claude': 'utf-8' codec"),
        ("engines", [{"id": "claude", "prices": {"input": 1e999, "output": 1}}], "in field `prices.input`"),
        (
            "workers",
            [{"name": "pi", "folders": [{"variable": "A", "default": "/", "keep": ["."]}]}],
            "inside the folder",
        ),
        ("roles", [{"id": "reviewer", "default_mode": "write"}], "entry 'reviewer': `default_mode`"),
        pytest.param("roles", "[" * 30 + "]" * 30, "nests deeper", id="deep"),
        pytest.param("roles", "[" * 100_000, "nests deeper", id="very deep"),
        pytest.param("roles", " " * (2 << 20), "larger than 1 MiB", id="large"),
    ],
)
def test_a_broken_file_is_named_with_its_entry_and_field(tmp_path, kind, content, said):
    path = tmp_path / f"{kind}.json"
    path.write_text(content if isinstance(content, str) else json.dumps({kind: content}))
    catalogs = Catalogs(tmp_path)
    assert catalogs.problem.message.startswith(f"{path}: ")
    assert said in catalogs.problem.message
    assert catalogs.current() == Catalogs(tmp_path / "empty").current()


def test_the_last_good_catalog_outlasts_a_broken_file_and_a_restart(tmp_path):
    catalogs = Catalogs(tmp_path)
    save(tmp_path, "engines", LOCAL)
    good = catalogs.current()
    (tmp_path / "engines.json").write_text("{")
    assert catalogs.current() == good
    restarted = Catalogs(tmp_path)
    assert restarted.current() == good and catalogs.problem and restarted.problem
    (tmp_path / "engines.json").unlink()
    assert "本地" not in restarted.current().engines and restarted.problem is None
    assert list(tmp_path.iterdir()) == []


def test_engines_share_an_account_when_they_share_a_login():
    def account(**fields):
        return Engine(**{"id": "e", "tool": "claude", **fields}).account_id

    assert account() == account(model="opus", env={"MAX_THINKING_TOKENS": "1"}) == "claude"
    others = [
        account(secrets={"ANTHROPIC_API_KEY": Secret(env="WORK")}),
        account(secrets={"ANTHROPIC_API_KEY": Secret(env="HOBBY")}),
        account(env={"CLAUDE_CONFIG_DIR": "~/.claude-work"}),
        account(env=LOCAL["env"]),
        account(tool="pi", model="openai/a"),
        account(tool="pi", model="zai/a"),
        account(args=["--profile", "local"]),
        account(endpoint="http://elsewhere"),
    ]
    assert len({"claude", *others}) == 9
    assert account(account="work", env=LOCAL["env"]) == "work"


def test_a_probe_gives_the_version_or_the_cause(tmp_path, monkeypatch):
    def probe(script=None, mode=0o755, command="agent"):
        if script:
            (tmp_path / "agent").write_text(script)
            (tmp_path / "agent").chmod(mode)
        worker = Worker(name="a", command=command, probe=["--version"])
        return asyncio.run(probing.probe(worker, {"PATH": str(tmp_path), "ANTHROPIC_API_KEY": "key"}))

    assert f"'agent' is not on the daemon's PATH ({tmp_path})" in probe().problem
    assert "does not exist" in probe(command="/no/agent").problem
    assert "is a relative path" in probe(command="./agent").problem
    assert "not an executable file" in probe("x", 0o644, str(tmp_path / "agent")).problem
    found = probe("#!/bin/sh\necho 'Warning: node 20.1 is old'; echo agent-cli 1.2.3")
    assert found == probing.Probe(tmp_path / "agent", "1.2.3", None)
    assert probe("#!/bin/sh\necho no node >&2; exit 3").problem.endswith("exited with 3: no node")
    assert probe('#!/bin/sh\necho "${ANTHROPIC_API_KEY-no key}"').version == "no key"
    assert "could not start" in probe("#!/no/node\n").problem
    monkeypatch.setattr(probing, "TIMEOUT_SECONDS", 0.05)
    assert "gave no answer" in probe("#!/bin/sh\n/bin/sleep 60").problem
