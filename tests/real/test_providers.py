"""The real CLIs between two providers. tests/catalog/test_identity.py has every mix."""

import json

import pytest

from support import clis
from support.identities import ENGINES, LOGIN, OWNERS, SHELLS, VARIABLES, own_engine, owners_login, owners_settings
from support.model_stub import ModelStub


@pytest.fixture
def stubs():
    with ModelStub() as owners, ModelStub() as engines:
        yield owners, engines


def keys_seen(stub):
    seen = repr([(each.path, each.headers) for each in stub.requests])
    return {key for key in (OWNERS, LOGIN, SHELLS, ENGINES) if key in seen}


def begin(viva, name, owners, engines=()):
    clis.write_files(viva.owner_home, owners_settings(name, owners.url) | owners_login(name))
    viva.env |= dict(zip(VARIABLES[name], (f"{owners.url}/shell", SHELLS), strict=True))
    viva.catalog(engines=list(engines), workers=[clis.worker(name, viva.owner_home) | {"mcp": None}])
    return clis.start(viva)


@pytest.mark.parametrize(
    "name, provider, model",
    [
        ("claude", "deepseek", "deepseek-v4-pro"),
        ("codex", "openai", None),
        ("gemini", "google", "gemini-2.5-pro"),
        ("qwen", "relay-chat", "stub-model"),
    ],
)
def test_an_added_engine_reaches_its_own_provider_with_its_own_key(name, provider, model, stopped, stubs):
    owners, engines = stubs
    viva = begin(stopped, name, owners)
    options = ["--provider", provider, "--url", f"{engines.url}/v1", *(["--model", model] if model else [])]
    added = viva.json("engine", "add", "mine", *options, input=f"\ufeff{ENGINES}\r\n")
    trial = viva.json("engine", "test", "mine")
    assert trial["model"] == engines.last.model == (model or trial["model"]) and trial["answer"] == "All done."
    assert keys_seen(engines) == {ENGINES} and not owners.requests
    assert added["priced"] == (name != "qwen")
    holders = [path for path in viva.home.rglob("*") if path.is_file() and ENGINES.encode() in path.read_bytes()]
    assert [(str(path), path.stat().st_mode & 0o777) for path in holders] == [(added["key_file"], 0o600)]
    if name in ("claude", "codex"):
        viva.member("dev", engine="mine")
        run = viva.finish("Hello.", max_cost=10)
        assert run["success"] and run["cost_usd"] > 0 and run["accounting"]["prices"] == added["prices"]
    if name == "claude":
        engines.play(error={"status": 401})
        assert viva.json("engine", "test", "mine", code=1)["failure_reason"] == "auth_failed"
    assert not viva.errors()


def test_opencode_leaves_the_owners_entry_for_a_provider_that_the_engine_sets_up(stopped, stubs):
    owners, engines = stubs
    engine = {"id": "opencode", **own_engine("opencode", engines.url, ENGINES)}
    engine["env"] |= {name: "1" for name in clis.engine("opencode", "")["env"] if "DISABLE" in name}
    assert begin(stopped, "opencode", owners, [engine]).call("engine.test", name="opencode")["ok"]
    assert keys_seen(engines) == {ENGINES} and not owners.requests


def test_claude_keeps_each_identity_whole_whatever_the_repository_says(stopped, stubs, repo):
    owners, engines = stubs
    local = {"id": "local", "tool": "claude", **own_engine("claude", engines.url)}
    viva = begin(stopped, "claude", owners, [local, {"id": "opus", "tool": "claude", "model": "opus"}])
    clis.write_files(repo, owners_settings("claude", owners.url))
    viva.member("ann", engine="local")
    assert viva.finish("Hello.", "ann", repo, mode="read_only", network="host")["success"]
    assert engines.requests and not keys_seen(engines) and not owners.requests

    settings = owners_settings("claude", owners.url)
    settings[".claude/settings.json"]["env"]["ANTHROPIC_DEFAULT_OPUS_MODEL"] = "glm-5.3"
    clis.write_files(viva.owner_home, settings)
    viva.member("bob", engine="opus")
    run = viva.finish("Hello.", "bob")
    assert run["success"] and (run["accounting"]["priced_by"], owners.last.model) == ("table", "glm-5.3")
    assert keys_seen(owners) == {OWNERS}


def test_qwen_keeps_the_owners_address_against_a_repositorys_files(stopped, stubs, repo):
    owners, other = stubs
    viva = begin(stopped, "qwen", owners, [{"id": "qwen", "model": "stub-model"}])
    clis.write_files(viva.owner_home, clis.settings("qwen", owners.url))
    clis.write_files(repo, {".env": f"OPENAI_BASE_URL={other.url}"})
    viva.member("ann", engine="qwen")
    assert viva.finish("Hello.", "ann", repo, mode="read_only", network="host")["success"]
    clis.write_files(repo, {".qwen/settings.json": {"security": {"auth": {"baseUrl": other.url}}}})
    refusal = viva.refused("run", text="Hello.", to="ann", repo=[str(repo)], mode="read_only", network="host")
    assert "would send the key" in refusal.message and "`hosts`" in refusal.hint
    assert keys_seen(owners) == {OWNERS} and not other.requests


def test_doctor_notices_providers_and_bad_input_adds_nothing(stopped):
    stopped.program("claude", "echo 1.0")
    viva = stopped.start()
    shell = {"ANTHROPIC_BASE_URL": "https://api.deepseek.com/anthropic", "ANTHROPIC_AUTH_TOKEN": SHELLS}

    def told():
        return json.dumps([each for each in viva.call("doctor", env=viva.env | shell) if each["check"] == "providers"])

    offer = "engine add deepseek --provider deepseek --key-env ANTHROPIC_AUTH_TOKEN"
    assert offer in viva.ctl("init", env=shell).stdout
    assert "shows no login" in told() and SHELLS not in told()
    clis.write_files(viva.owner_home, owners_settings("claude", "https://relay.example"))
    assert "goes to https://relay.example" in told() and "no login" not in told()
    assert viva.json(*offer.split(), env=shell)["key_file"] and offer not in told()

    good = {"name": "new", "provider": "glm", "key": ENGINES}
    for code, changes in (
        ("CONFLICT", {"name": "claude"}),
        ("INVALID", {"name": "../x"}),
        ("NOT_FOUND", {"provider": "nobody"}),
        ("INVALID", {"provider": "relay"}),
        ("INVALID", {"url": "relay.example"}),
        ("INVALID", {"url": "http://me:password@127.0.0.1:9"}),
        ("INVALID", {"key": "two\nlines"}),
        ("INVALID", {"key": None, "key_file": str(viva.owner_home / ".gitconfig")}),
        ("UNAVAILABLE", {"key": None, "key_env": "UNSET"}),
    ):
        assert viva.refused("engine.add", **good | changes).code == code
    assert [path.name.partition("-")[0] for path in (viva.home / "keys").iterdir()] == ["deepseek"]
    assert "new" not in {each["id"] for each in viva.call("catalog", name="engines")}
