import asyncio
import subprocess
import sys
from pathlib import Path

import pytest

from viva_supervisor import Rule
from vivad.sandbox import tool_settings
from vivad.system import environment, program_files, settings_files


@pytest.mark.parametrize(
    ("clean", "text", "left"),
    [
        ("lines", "@a:registry=https://r/\n//r/:_authToken=S\n_auth = S\n; old: S\nkey=S", "@a:registry=https://r/\n"),
        (
            "lines",
            "[global]\nindex-url = https://u:S@r/s # S\nproxy-password: S",
            "[global]\nindex-url = https://r/s\n",
        ),
        (
            "lines",
            "channels:\n  - https://r/t/S/main\n  - https://r/c?sig=S",
            "channels:\n  - https://r/main\n  - https://r/c\n",
        ),
        ("lines", "npmAuthIdent: |\n  S\nnodeLinker: pnp", "nodeLinker: pnp\n"),
        ("toml", '[env]\nA = "S"\n[tools]\nnode = "22"\ntoken = """\nS"""', '[tools]\nnode = "22"\n'),
        ("toml", 'index-url = "https://S@r/"\nflags = ["--password=S"]', 'index-url = "https://r/"\nflags = []\n'),
        (
            "maven",
            '<settings xmlns="x"><!-- S --><servers>S</servers><profiles><profile><properties>S</properties>'
            "</profile></profiles></settings>",
            "<settings><profiles><profile /></profiles></settings>",
        ),
    ],
)
def test_settings_lose_their_secrets_and_keep_the_rest(clean, text, left):
    assert getattr(tool_settings, f"clean_{clean}")(text) == left


@pytest.mark.parametrize(
    ("line", "secret"),
    [
        ('export OPENAI_API_KEY="abc"', True),
        ("# export NPM_TOKEN=abc", True),
        ("set -gx GH_TOKEN abc", True),
        ("npmAuthToken: abc", True),
        ('registry = "https://u:p@example.com"', True),
        ("export PATH=$HOME/.cargo/bin:$PATH", False),
        ("# keep the password prompt quiet", False),
        ("export GH_TOKEN=$(pass show gh)", False),
        ("insteadOf = ssh://git@example.com/", False),
        ("index-url = https://mirror.example.com/simple", False),
    ],
)
def test_a_settings_file_is_secret_by_its_content(tmp_path, line, secret):
    (tmp_path / "rc").write_text(f"\ufeff\r\n{line}\r\n")
    assert settings_files.holds_secret(tmp_path / "rc") == secret


def test_the_environment_is_an_allow_list(tmp_path):
    kept = {"HOME": str(tmp_path), "LC_ALL": "zh_CN.UTF-8", "https_proxy": "http://p:1", "GOPROXY": "https://g.example"}
    dropped = dict.fromkeys(["ANTHROPIC_API_KEY", "GH_TOKEN", "SSH_AUTH_SOCK", "TMUX", "GIT_DIR", "LC_TOKEN"], "x")
    environ = kept | dropped | {"PIP_INDEX_URL": "https://me:pw@example.com", "ASKED": "1"}
    expected = kept | {"ASKED": "1"}
    assert environment.allowed(environ, ["ASKED", "UNSET"]) == expected
    assert all("/the/cache/" in value for value in environment.caches(Path("/the/cache")).values())


def test_a_worker_runs_wherever_it_is_installed(bench, monkeypatch):
    monkeypatch.setenv("HOME", str(bench.root / "home"))
    monkeypatch.setenv("VIVA_HOME", str(bench.root / "viva"))
    secrets = [bench.write(name, "CANARY") for name in ("viva/vivad.db", "home/notes", "home/.tool/login", "beside")]
    bench.write("runtime/bin/lang", '#!/bin/sh\n. "${0%/*}/../lib/core"; . "$1"', 0o755)
    bench.write("runtime/lib/core", "printf core")
    bench.write("npm 包/node_modules/dependency/index", "echo ' dependency'")
    cli = bench.write("npm 包/node_modules/@a/cli/run", "#!/usr/bin/env lang\n", 0o755)
    cli.write_text(f"{cli.read_text()}. '{cli.parents[2]}/dependency/index'")
    (bench.root / "links").mkdir()
    (bench.root / "links/second").symlink_to(cli)
    (bench.root / "home/first").symlink_to("../links/second")
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", bench.root / "venv"], check=True)
    workers = {
        bench.root / "home/first": "core dependency\n",
        bench.write("venv/bin/tool", f"#!{bench.root}/venv/bin/python\nimport json; print(1)", 0o755): "1\n",
        **{bench.write(n, "#!/bin/sh\necho 2", 0o755): "2\n" for n in ("loose", "viva/w", "home/.tool/w")},
    }
    path = f"{bench.root}/runtime/bin:/tmp:{bench.root}/home:.:{bench.env['PATH']}"

    async def check():
        for command, expected in workers.items():
            script = ["sh", "-c", '"$0" && cat "$@" 2>/dev/null', str(command), *map(str, secrets)]
            assert await bench.run(script, program_files.program_rules(command, path), env={"PATH": path}) == (
                1,
                expected,
            )

    asyncio.run(check())


def test_vivactl_can_be_imported_with_all_around_it_hidden(bench):
    import vivactl

    around = {Path(sys.prefix), Path(sys.base_prefix), Path(vivactl.__file__).parents[1]}
    hidden = [Rule(folder, "hide") for folder in around if len(folder.parts) > 3]
    job = bench.run([sys.executable, "-c", "import vivactl, zmq"], [*hidden, *program_files.own_rules()])
    assert asyncio.run(job) == (0, "")
