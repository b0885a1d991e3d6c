import json
import subprocess
import tempfile
import tomllib
from pathlib import Path

import pytest
from msgspec.structs import replace

from support.clis import write_files
from viva_supervisor.rules import Rule
from vivad.agents.catalog.files import Catalogs
from vivad.agents.catalog.records import Engine, Secret, Worker
from vivad.agents.workers.invocation import check, invoke
from vivad.agents.workers.order import Order
from vivad.agents.workers.owner import endpoint, login_fingerprint, private_rules
from vivad.model.errors import VivaError

WORKERS = {name: replace(w, command="/bin/sh") for name, w in Catalogs(Path("/nowhere")).current().workers.items()}
KEY = "key-0123456789-abcdefghijklmnop"


@pytest.fixture
def start(tmp_path):
    def start(tool, engine=None, text="work", environ=None, **fields):
        worker = WORKERS[tool] if isinstance(tool, str) else tool
        files = Path(tempfile.mkdtemp(dir=tmp_path))
        (files / "prompt").write_text(text)
        order = Order(
            worker=worker,
            engine=Engine(id="e", tool=worker.name, **(engine or {})),
            **{"mode": "write", "sandboxed": True, **fields},
            cwd=tmp_path,
            prompt_file=files / "prompt",
            state=tmp_path / "state",
            files=files,
            logins=tmp_path / "logins",
            environ={"HOME": str(tmp_path), **(environ or {})},
        )
        return invoke(order)

    return start


def test_shell_runs_a_large_text_unaltered_and_stdin_does_not_eat_it(start):
    run = start("shell", text=f"cat\n# {'x' * 1_000_000}\nprintf %s '{{cwd}} $HOME 好'")
    assert run.stdin is None
    assert subprocess.check_output(run.argv, stdin=subprocess.DEVNULL, text=True) == "{cwd} $HOME 好"


def test_any_other_cli_needs_only_a_command(start):
    cat = Worker(name="x", command="/bin/cat", args=["-", "{other}"])
    run = start(cat, {"model": "m", "model_flag": "-m", "args": ["{cwd}"]}, mcp=["vivactl", "mcp"])
    assert run.argv == ["/bin/cat", "-", "{other}", "-m", "m", "{cwd}"]
    assert (run.stdin.read_text(), run.env) == ("work", {})
    for wish in ({"resume": "s"}, {"interactive": True}, {"mode": "read_only", "sandboxed": False}):
        with pytest.raises(VivaError, match="worker x "):
            start(cat, **wish)
    with pytest.raises(VivaError, match="no read-only switch"):
        check(cat, Engine(id="e", tool="x"), "read_only", False, {})
    with pytest.raises(VivaError, match="not a session id"):
        start("claude", resume="--dangerously-skip-permissions")


def test_a_key_arrives_only_if_the_engine_names_it(start, tmp_path):
    environ = {"ANTHROPIC_API_KEY": KEY}
    assert KEY not in repr(start("claude", environ=environ))
    (tmp_path / "key").write_text(f"{KEY}\r\n", "utf-8-sig")
    for secret in (Secret(env="ANTHROPIC_API_KEY"), Secret(file="~/key")):
        run = start("claude", {"secrets": {"ANTHROPIC_API_KEY": secret}}, environ=environ)
        assert run.env["ANTHROPIC_API_KEY"] == KEY and run.secrets == [KEY] and KEY not in repr(run.argv)
    for secret, said in ((Secret(env="UNSET"), r"\$UNSET is not set"), (Secret(file="~/none"), "none cannot be read")):
        with pytest.raises(VivaError, match=said):
            start("claude", {"secrets": {"ANTHROPIC_API_KEY": secret}})
    inline = json.dumps({"provider": {"mine": {"options": {"apiKey": KEY}}}})
    assert start("opencode", {"env": {"OPENCODE_CONFIG_CONTENT": inline}}).secrets == [KEY]
    engines = [Engine(id="e", tool="claude", env={"CLAUDE_CONFIG_DIR": "~/work"}, secrets={"K": Secret(file="~/key")})]
    hidden = private_rules(WORKERS.values(), {"HOME": str(tmp_path), "CODEX_HOME": "/codex"}, engines)
    names = ["key", "work", "/codex", ".codex", ".claude", ".gemini", ".local/share/opencode", ".qwen"]
    assert {Rule(tmp_path / name, "hide") for name in names} <= set(hidden)
    assert Rule(tmp_path, "hide") not in hidden


def test_settings_keep_deny_rules_and_lose_what_is_personal(start, tmp_path):
    owners = """\ufeff{ // mine\r
      "permissions": {"deny": ["Bash(rm *)"], "allow": ["Bash"]}, "hooks": {"Stop": []}, "fallbackModel": "haiku",
      "env": {"ANTHROPIC_BASE_URL": "http://mine", "ANTHROPIC_AUTH_TOKEN": "token-of-mine"},
    }"""
    account = {"oauthAccount": {"id": 1}, "mcpServers": {"mail": {}}, "projects": {"/secret": {}}}
    write_files(tmp_path, {".claude/settings.json": owners, ".claude.json": account, ".claude/plugins/a": ""})

    def made(**engine):
        run = start("claude", engine)
        home = Path(run.env["CLAUDE_CONFIG_DIR"])
        return run, home, *(json.loads((home / name).read_text()) for name in ("settings.json", ".claude.json"))

    run, home, settings, state = made(env={"ANTHROPIC_BASE_URL": "http://mine/"})
    assert settings["permissions"] == {"deny": ["Bash(rm *)"]} and not {"hooks", "fallbackModel"} & set(settings)
    assert settings["env"] == {"ANTHROPIC_AUTH_TOKEN": "token-of-mine"} and run.secrets == ["token-of-mine"]
    assert state["oauthAccount"] and "mcpServers" not in state and list(state["projects"]) == [str(tmp_path)]
    assert "--strict-mcp-config" in run.argv and not (home / "plugins").exists()
    run, home, settings, state = made(personal=True)
    assert "hooks" in settings and "mcpServers" in state and (home / "plugins/a").exists()
    assert "--strict-mcp-config" not in run.argv

    write_files(tmp_path, {".codex/config.toml": 'model = "m"\n[mcp_servers.mail]\ncommand = "x"'})
    home = Path(start("codex", mcp=["/a b/vivactl", "mcp"]).env["CODEX_HOME"])
    config = tomllib.loads((home / "config.toml").read_text())
    assert config["model"] == "m" and list(config["mcp_servers"]) == ["viva"]
    assert config["mcp_servers"]["viva"]["args"] == ["mcp"]

    for tool, name in (("claude", ".claude/settings.json"), ("codex", ".codex/config.toml")):
        write_files(tmp_path, {name: '{"key": "token-of-mine", "deny": ['})
        with pytest.raises(VivaError, match=f"{name} cannot be read") as refusal:
            start(tool)
        assert "token-of-mine" not in refusal.value.message


def test_a_symlink_in_the_members_state_is_not_opened(start, tmp_path):
    write_files(tmp_path, {".ssh/id": "private", "state/keep": ""})
    (tmp_path / "state/projects").symlink_to(tmp_path / ".ssh")
    writable = [rule.path.resolve() for rule in start("claude").rules if rule.access == "write"]
    assert tmp_path / "state/projects" in writable
    assert not {tmp_path / ".ssh", tmp_path / "state"} & set(writable)


def test_the_fingerprint_follows_the_login_and_the_endpoint_is_never_guessed(tmp_path):
    claude, engine, environ = WORKERS["claude"], Engine(id="e", tool="claude"), {"HOME": str(tmp_path)}

    def after(files):
        write_files(tmp_path, files)
        return login_fingerprint(claude, engine, environ), endpoint(claude, engine, environ)

    first = after({".claude.json": {"numStartups": 1}})
    assert first[1] == "https://api.anthropic.com"
    assert after({".claude.json": {"numStartups": 2}}) == first
    assert after({".claude/.credentials.json": "{}"})[0] != first[0]
    assert after({".claude/settings.json": {"env": {"ANTHROPIC_BASE_URL": "http://relay"}}})[1] == "http://relay"
    assert after({".claude/settings.json": {"env": {"CLAUDE_CODE_USE_BEDROCK": "1"}}})[1] is None
    assert endpoint(claude, replace(engine, env={"ANTHROPIC_BASE_URL": "http://e"}), environ) == "http://e"
    assert endpoint(WORKERS["shell"], engine, environ) is None


def test_a_file_that_the_settings_name_is_kept_unless_a_rule_denies_it(start, tmp_path):
    owners = tmp_path / ".config/opencode"
    config = {"agent": {"a": {"prompt": "{file:./prompts/a.txt}"}}, "permission": {"bash": "cat ./private"}}
    write_files(owners, {"opencode.json": config, "prompts/a.txt": "Be brief.", "private": ""})
    run = start("opencode")
    assert Path(run.env["XDG_CONFIG_HOME"], "opencode/prompts/a.txt").read_text() == "Be brief."
    assert Rule(owners / "prompts/a.txt", "read") in run.rules and Rule(owners / "private", "read") not in run.rules
    write_files(tmp_path / ".claude", {"settings.json": {"apiKeyHelper": "python3 $HOME/.claude/key.py"}, "key.py": ""})
    assert Rule(tmp_path / ".claude/key.py", "read") in start("claude").rules
