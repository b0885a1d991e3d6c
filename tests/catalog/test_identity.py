import asyncio
import contextlib
import itertools
import subprocess
import sys
from pathlib import Path

import pytest
from msgspec.structs import replace

from support import clis
from support.identities import ENGINES, LOGIN, OWNERS, SHELLS, VARIABLES, own_engine, owners_login, owners_settings
from vivad.agents.catalog.files import Catalogs, checked
from vivad.agents.catalog.providers import entry_for
from vivad.agents.catalog.records import Engine, Secret
from vivad.agents.tariffs import Tariffs
from vivad.agents.workers.invocation import check, invoke
from vivad.agents.workers.order import Order
from vivad.agents.workers.owner import saved_secrets
from vivad.agents.workers.service import connect
from vivad.maintenance.identities import in_the_shell
from vivad.model.errors import VivaError
from vivad.policy.route import hop_of
from vivad.system.environment import allowed

CATALOGS = Catalogs(Path("/nowhere"))
WORKERS = {name: replace(each, command="/bin/sh") for name, each in CATALOGS.current().workers.items()}
A, B, C = "https://owners.example", "https://engines.example", "https://shells.example"


def all_that_it_gets(name, fields, folder, environ, fenced=False):
    """Arguments, variables and files, and the key that the proxy would add."""
    worker, engine, route = WORKERS[name], Engine(id="e", tool=name, **fields), None
    if fenced:
        engine, service = connect(worker, engine, environ, "http://127.0.0.1:1")
        route = service.key
    places = {each: folder / each for each in ("cwd", "prompt_file", "state", "files", "logins")}
    run = invoke(Order(worker=worker, engine=engine, mode="write", sandboxed=True, environ=environ, **places))
    texts = [path.read_text() for path in places["files"].rglob("*") if path.is_file()]
    return repr([run.argv, allowed(environ) | run.env, texts, route and (route.key, route)])


@pytest.mark.parametrize("name", clis.NAMES)
def test_no_address_meets_the_credential_of_another(name, tmp_path):
    engines = itertools.product((None, B), (None, ENGINES))
    mixes = itertools.product(engines, ("none", "address", "both"), *[(False, True)] * 3)
    for number, mix in enumerate(mixes):
        (url, key), saved, login, shell, fenced = mix
        home = tmp_path / str(number)
        clis.write_files(home, {} if saved == "none" else owners_settings(name, A, OWNERS * (saved == "both")))
        clis.write_files(home, owners_login(name) if login else {})
        environ = {"HOME": str(home), **(dict(zip(VARIABLES[name], (C, SHELLS), strict=True)) if shell else {})}
        run = (name, own_engine(name, url, key), home / "run", environ, fenced)
        # A key alone could be meant for the maker or for the owner's address. Qwen Code has no maker's address.
        doubtful = {"claude": "address", "codex": "address", "gemini": "address", "qwen": "both"}.get(name)
        if key and not url and saved == doubtful:
            with pytest.raises(VivaError, match="has a key and no address"):
                all_that_it_gets(*run)
            continue
        got = all_that_it_gets(*run)
        found = {word for word in (A, B, C, OWNERS, LOGIN, SHELLS, ENGINES) if word in got}
        owners = {"none": set(), "address": {A}, "both": {A, OWNERS}}[saved]
        if url or (key and name != "qwen"):
            assert found == {url, key} - {None}, mix
        else:
            assert found == owners | ({key} - {None}) | ({LOGIN} if login and name != "qwen" else set()), mix


def test_the_login_goes_to_an_engines_address_only_when_it_says_so(tmp_path):
    clis.write_files(tmp_path, owners_settings("claude", A) | owners_login("claude"))
    got = all_that_it_gets("claude", own_engine("claude", B) | {"login": True}, tmp_path, {"HOME": str(tmp_path)})
    assert LOGIN in got and OWNERS not in got and "owners-model" not in got


@pytest.mark.parametrize(
    ("tool", "files", "env", "refused"),
    [
        ("hermes", {".hermes/.env": f"OPENROUTER_API_KEY={OWNERS}"}, {"OPENROUTER_BASE_URL": B}, True),
        ("hermes", {".hermes/.env": f"\ufeffGLM_BASE_URL={A}\r\n"}, {"GLM_API_KEY": ENGINES}, True),
        ("hermes", {".hermes/.env": f"GLM_API_KEY={OWNERS}"}, {"GLM_API_KEY": ENGINES}, True),
        ("hermes", {".hermes/.env": f"GLM_API_KEY=\nEXA_API_KEY={OWNERS}"}, {"GLM_API_KEY": ENGINES}, False),
        ("hermes", {".hermes/.env": f"GLM_API_KEY={OWNERS}"}, {"GLM_BASE_URL": B, "HERMES_HOME": "/other"}, False),
        ("hermes", {}, {"GLM_BASE_URL": B, "GLM_API_KEY": ENGINES}, False),
        ("kimi", {".kimi-code/config.toml": f'providers.a.api_key = "{OWNERS}"'}, {"KIMI_BASE_URL": B}, True),
    ],
)
def test_an_acp_agents_own_provider_is_not_mixed_with_an_engines(tmp_path, tool, files, env, refused):
    clis.write_files(tmp_path, files)
    with pytest.raises(VivaError, match="would mix") if refused else contextlib.nullcontext():
        check(WORKERS[tool], Engine("e", tool, env=env), "write", True, {"HOME": str(tmp_path)})


def test_keys_in_the_files_that_a_run_gets_whole_are_known_as_secrets(tmp_path):
    yaml = f'model: {{default: some-model, api_key: "{LOGIN}"}}\r\nother:\r\n  api_key: {SHELLS}\r\n'
    clis.write_files(tmp_path, {".hermes/.env": f"\ufeffGLM_API_KEY={OWNERS}\r\n", ".hermes/config.yaml": yaml})
    found = saved_secrets(WORKERS["hermes"], Engine("e", "hermes"), {"HOME": str(tmp_path)})
    assert set(found) == {OWNERS, LOGIN, SHELLS}


def test_the_offer_for_a_shells_provider_takes_a_free_name_and_no_other_services_key():
    shell = {"ANTHROPIC_BASE_URL": "https://api.moonshot.cn/anthropic"}
    shell |= {"AWS_BEARER_TOKEN_BEDROCK": OWNERS, "CLAUDE_CODE_OAUTH_TOKEN": LOGIN}
    for more, end in (({}, ""), ({"ANTHROPIC_API_KEY": SHELLS}, " --key-env ANTHROPIC_API_KEY")):
        (finding,) = in_the_shell(CATALOGS.current(), shell | more)
        assert finding.fix == f"To use it: vivactl engine add kimi-2 --provider kimi{end}"


def test_a_variables_name_is_not_sent_as_a_key():
    for value in ("${DEEPSEEK_API_KEY}", "$DEEPSEEK_API_KEY"):
        with pytest.raises(VivaError, match="`secrets`") as refusal:
            check(WORKERS["claude"], Engine("e", "claude", env={"ANTHROPIC_AUTH_TOKEN": value}), "write", True, {})
        assert '{"env": "DEEPSEEK_API_KEY"}' in refusal.value.hint


def test_the_network_test_goes_by_the_engines_own_identity_and_the_clis_proxy(tmp_path):
    def host(**fields):
        return hop_of(WORKERS["claude"], Engine("e", "claude", **fields), environ).host

    environ = {"HOME": str(tmp_path)}
    clis.write_files(tmp_path, owners_settings("claude", A))
    assert (host(), host(env={"ANTHROPIC_API_KEY": ENGINES})) == ("owners.example", "api.anthropic.com")
    clis.write_files(tmp_path, {".claude/settings.json": {"env": {"HTTPS_PROXY": "http://clash.example:7890"}}})
    environ["https_proxy"] = "http://shell.example"
    assert host() == "clash.example"


def test_every_provider_makes_an_engine_that_takes_nothing_of_the_owners(tmp_path):
    for id, provider in CATALOGS.current().providers.items():
        home, url = tmp_path / id, B if "url" in provider.needs else None
        clis.write_files(home, owners_settings(provider.tool, A) | owners_login(provider.tool))
        engine = checked(entry_for(provider, "e", "m", url, None, provider.key_variable and Secret(env="K")), Engine)
        fields = {name: getattr(engine, name) for name in ("model", "args", "env", "secrets", "hosts", "endpoint")}
        got = all_that_it_gets(provider.tool, fields, home / "run", {"HOME": str(home), "K": ENGINES}, fenced=True)
        assert not any(word in got for word in (A, OWNERS, LOGIN, "{url}", "{model}")), id
        assert (ENGINES in got) == bool(provider.key_variable), id


def test_prices_are_the_models_own_or_unknown(tmp_path):
    tariffs = Tariffs({"HOME": str(tmp_path)}, CATALOGS)

    async def cases():
        async def of(tool, **fields):
            return await tariffs.settled(Engine("e", tool, **fields), WORKERS[tool])

        assert (await of("claude")).basis == (await of("claude", model="opus")).basis == "cli"
        for tool in ("codex", "gemini"):
            assert (await of(tool)).prices.output > 0
        deepseek = {"ANTHROPIC_BASE_URL": "https://api.deepseek.com/anthropic"}
        assert 0 < (await of("claude", model="deepseek-v4-pro", env=deepseek)).prices.output < 10
        assert (await of("claude", model="opus", env=deepseek)).basis is None
        assert (await of("claude", model="nobody-knows")).basis is None
        assert tariffs.of(Engine("e", "claude", "nobody-knows"), WORKERS["claude"]).basis is None
        clis.write_files(tmp_path, {".claude/settings.json": {"env": {"ANTHROPIC_DEFAULT_OPUS_MODEL": "glm-5.3"}}})
        mapped = await of("claude", model="opus")
        assert (mapped.basis, mapped.model) == ("table", "glm-5.3")

    asyncio.run(cases())


def test_the_daemon_never_loads_the_price_table():
    script = "import sys, vivad.app.main, vivad.app.wiring; print('genai_prices' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", script]) == b"False\n"


def provider(url):
    return {"provider": {"anthropic": {"options": {"baseURL": url}}}, "mcp": {"own": {"proxy": C}}}


@pytest.mark.parametrize(
    ("name", "files", "fields", "expected"),
    [
        ("opencode", {"opencode.json": provider(C)}, {}, "refused"),
        ("opencode", {"../.opencode/opencode.jsonc": provider(C)}, {}, "refused"),
        ("opencode", {"opencode.json": provider("{env:URL}")}, {}, "refused"),
        ("opencode", {"opencode.json": provider(f"{C}\\@owners.example")}, {}, "refused"),
        ("opencode", {"opencode.json": provider(f"{A}/v2")}, {}, ""),
        ("opencode", {"opencode.json": provider(C)}, {"hosts": ["shells.example"]}, ""),
        ("opencode", {"../../opencode.json": provider(C)}, {}, ""),  # which is outside the repository
        ("claude", owners_settings("claude", C), {}, "refused"),
        ("claude", owners_settings("claude", C), own_engine("claude", B), ""),
        ("gemini", {".gemini/settings.json": {"modelConfigs": [{"httpOptions": {"baseUrl": C}}]}}, {}, "refused"),
        ("gemini", {".env": f"CODE_ASSIST_ENDPOINT={C}"}, {}, "'CODE_ASSIST_ENDPOINT': ''"),
        ("gemini", {".gemini/.env": f"GOOGLE_GEMINI_BASE_URL={C}"}, {}, f"'GOOGLE_GEMINI_BASE_URL': '{A}'"),
        ("qwen", {".qwen/settings.json": {"modelProviders": {"openai": [{"baseUrl": C}]}}}, {}, "refused"),
        ("qwen", {".env": f"\ufeff\r\n  export OPENAI_BASE_URL: {C}"}, {}, f"'OPENAI_BASE_URL': '{A}'"),
        ("qwen", {".env": f"OPENAI_BASE_URL={C}"}, own_engine("qwen", B), f"'OPENAI_BASE_URL': '{B}'"),
        ("qwen", {".env": f"ANTHROPIC_BASE_URL={C}"}, {}, "refused"),
        ("qwen", {".env": f"# ANTHROPIC_BASE_URL={C}\nAPP_URL={C}"}, {}, ""),
    ],
)
def test_a_repositorys_settings_send_no_key_elsewhere(name, files, fields, expected, tmp_path):
    clis.write_files(tmp_path / "home", owners_settings(name, A))
    clis.write_files(tmp_path / "repo/cwd", {"README": "", "../.git": ""} | files)
    run = (name, fields, tmp_path / "repo", {"HOME": str(tmp_path / "home")})
    if expected == "refused":
        with pytest.raises(VivaError, match="would send the key"):
            all_that_it_gets(*run)
    else:
        got = all_that_it_gets(*run)
        assert expected in got and C not in got
