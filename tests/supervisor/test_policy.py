import asyncio
import os
import subprocess
import sys
from pathlib import Path

import pytest

from viva_supervisor import Rule
from vivad.sandbox import policy
from vivad.system import environment, program_files, settings_files

CREDENTIALS = [
    *(".ssh/id_ed25519", ".gnupg/private-keys-v1.d/a.key", ".git-credentials", ".config/git/credentials", ".netrc"),
    *(".config/gh/hosts.yml", ".npmrc", ".pypirc", ".cargo/credentials.toml", ".m2/settings.xml", ".aws/credentials"),
    *(".config/gcloud/credentials.db", ".kube/config", ".docker/config.json", ".local/share/keyrings/login.keyring"),
    *(".mozilla/firefox/p/logins.json", ".zsh_history", "Library/Application Support/Google/Chrome/Default/Cookies"),
    *("xdg/gh/hosts.yml", "gpg/key", "kube/one", "kube/two", "dotfiles/azure/token"),
]


def test_the_owners_credentials_are_hidden_and_toolchains_are_not(scenario):
    async def body(bench):
        home = bench.root / "主 home"
        for name in CREDENTIALS:
            bench.write(home / name, "CANARY")
        (home / ".azure").symlink_to("dotfiles/azure")
        bench.write(home / ".bashrc", "export GITHUB_TOKEN=CANARY")
        ordinary = [".cargo/bin/cargo", ".config/pip/pip.conf", ".profile", ".nvm/nvm.sh", ".cache/uv/a/python"]
        for name in ordinary:
            bench.write(home / name, "ORDINARY")
        environ = {
            "HOME": str(home),
            "XDG_CONFIG_HOME": f"{home}/xdg",
            "GNUPGHOME": f"{home}/gpg",
            "KUBECONFIG": f"{home}/kube/one:{home}/kube/two",
            "XDG_RUNTIME_DIR": "/tmp",
            "HISTFILE": "/dev/null",
        }

        async def readable():
            script = 'cd && find . ! -type d -exec grep -lE "CANARY|ORDINARY" {} + 2>/dev/null'
            _, output = await bench.run(script, policy.owner_rules(home, environ), env={"HOME": str(home)})
            return sorted(line.removeprefix("./") for line in output.splitlines())

        assert await readable() == sorted(ordinary)
        bench.write(home / ".config/pip/pip.conf", "[global]\nindex-url = https://me:CANARY@example.com/simple")
        assert await readable() == sorted(set(ordinary) - {".config/pip/pip.conf"})
        _, output = await bench.run("cat /etc/resolv.conf 2>/dev/null", policy.owner_rules(home, environ))
        assert output == (Path("/etc/resolv.conf").read_text() if os.path.exists("/etc/resolv.conf") else "")

    scenario(body)


def test_sockets_are_hidden_wherever_the_environment_says_they_are():
    environ = {
        "SSH_AUTH_SOCK": "/srv/a/agent",
        "DBUS_SESSION_BUS_ADDRESS": "unix:path=/srv/b/bus,guid=1",
        "DOCKER_HOST": "unix:///srv/c/docker.sock",
        "TMUX": "/srv/d/default,12,0",
        "TMUX_TMPDIR": "/srv/e",
    }
    hidden = {str(rule.path) for rule in policy.owner_rules(Path("/home/o"), environ) if rule.access == "hide"}
    wanted = {"/run", "/srv/a/agent", "/srv/b/bus", "/srv/c/docker.sock", "/srv/d/default"}
    assert hidden >= {*wanted, f"/srv/e/tmux-{os.getuid()}"}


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
    (tmp_path / ".npmrc").write_text("\ufeffregistry = https://mirror.example\r\n//mirror.example/:_authToken=abc\r\n")
    kept = {"HOME": str(tmp_path), "LC_ALL": "zh_CN.UTF-8", "https_proxy": "http://p:1", "GOPROXY": "https://g.example"}
    dropped = dict.fromkeys(["ANTHROPIC_API_KEY", "GH_TOKEN", "SSH_AUTH_SOCK", "TMUX", "GIT_DIR", "LC_TOKEN"], "x")
    environ = kept | dropped | {"PIP_INDEX_URL": "https://me:pw@example.com", "ASKED": "1"}
    expected = kept | {"ASKED": "1", "npm_config_registry": "https://mirror.example"}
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
