"""Subscription logins, whose refresh tokens work once."""

import base64
import json
import platform
import sys
import time
from http.server import BaseHTTPRequestHandler

import pytest

from support import clis, lived_in
from support.mac import Mac, lend_keychain
from support.model_stub import ModelStub
from support.tls import impersonate
from vivad.agents.workers.keychain import Item


def jwt(**claims):
    return f"e30.{base64.urlsafe_b64encode(json.dumps(claims).encode()).decode().rstrip('=')}.x"


def access_token(generation):
    return jwt(exp=2**32, generation=generation)


def expired_login(name, url):
    if name == "claude":
        tokens = {"accessToken": "old", "refreshToken": "refresh-0", "expiresAt": 1000, "scopes": ["user:inference"]}
        return {".claude/.credentials.json": {"claudeAiOauth": tokens}}
    if name == "pi":
        return {
            ".pi/agent/auth.json": {
                "anthropic": {"type": "oauth", "access": "old", "refresh": "refresh-0", "expires": 1}
            },
            ".pi/agent/models.json": {"providers": {"anthropic": {"baseUrl": url}}},
        }
    tokens = {"id_token": jwt(), "access_token": jwt(exp=1000), "refresh_token": "refresh-0", "account_id": "a"}
    (settings,) = clis.settings("codex", url).values()
    settings = settings.replace('env_key = "STUB_API_KEY"', "requires_openai_auth = true")
    return {
        ".codex/auth.json": {"auth_mode": "chatgpt", "tokens": tokens, "last_refresh": "2020-01-01T00:00:00Z"},
        ".codex/config.toml": f'chatgpt_base_url = "{url}"\n{settings}',
    }


def token_service(spent):
    class Tokens(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers.get("content-length", 0)))
            status, reply = 404, {}
            if self.path.endswith("/token"):
                token = json.loads(body)["refresh_token"]
                status, reply = 400, {"error": "invalid_grant"}
                spent.append(token)
                if spent.count(token) == 1:
                    time.sleep(0.5)  # a slow service, so that the other runs want to refresh meanwhile
                    tokens = {"access_token": access_token(1), "refresh_token": "refresh-1"}
                    status, reply = 200, {**tokens, "expires_in": 36000, "scope": "user:inference"}
            data = json.dumps(reply).encode()
            self.send_response(status)
            self.send_header("content-type", "application/json")
            self.send_header("content-length", str(len(data)))
            self.end_headers()
            self.wfile.write(data)

        do_GET = do_POST

    return Tokens


def move_to_keychain(viva, login):
    if sys.platform == "darwin":
        lend_keychain(viva)
    elif platform.machine() == "x86_64":
        Mac(viva)
    else:
        pytest.skip("the stand-ins are for x86-64")
    program = "/usr/bin/security" if sys.platform == "darwin" else str(viva.bin / "security")
    item = Item(program, "Claude Code-credentials", viva.env["USER"])
    item.write(login.read_bytes())
    login.unlink()
    return item


@pytest.mark.parametrize("name", ["claude", "codex", "pi", "claude in the keychain"])
def test_members_refresh_once_between_them_and_the_owner_gets_the_new_token(name, stopped, tmp_path):
    spent, (name, _, keychain) = [], name.partition(" ")
    if sys.platform == "darwin" and not keychain:
        pytest.skip("a CLI might use the machine's Keychain")
    hosts = ["platform.claude.com", "api.anthropic.com"]
    with ModelStub() as stub, impersonate(token_service(spent), hosts, tmp_path) as proxy:
        files = expired_login(name, stub.url)
        lived_in.move_in(stopped)
        clis.write_files(stopped.owner_home, files)
        login = stopped.owner_home / next(iter(files))
        saved = move_to_keychain(stopped, login).read if keychain else login.read_bytes
        before = sorted(login.parent.iterdir())
        engine = clis.engine(name, stub.url)
        engine["model"] = "anthropic/claude-sonnet-4-5" if name == "pi" else engine["model"]
        engine["login"] = True
        del engine["env"][clis.KEY_NAMES[name]]
        engine["env"]["CODEX_REFRESH_TOKEN_URL_OVERRIDE"] = f"{proxy['HTTPS_PROXY']}/token"
        stopped.catalog(engines=[engine], workers=[clis.worker(name, stopped.owner_home) | {"mcp": None}])
        # The key in the daemon's environment must not be used in place of the subscription.
        stopped.env |= {**proxy, "ANTHROPIC_API_KEY": clis.KEY}
        viva = clis.start(stopped)
        started = [viva.run("Hello.", viva.member(member, engine=name)["id"]) for member in ("ann", "bob", "cai")]

        assert [viva.wait(run)["success"] for run in started] == [True] * 3
        assert spent == ["refresh-0"] and b"refresh-1" in saved()
        assert name != "codex" or login.stat().st_nlink == 1  # or the owner's own Codex could not refresh
        turns = [request.headers for request in stub.requests if request.tools]
        assert len(turns) == 3 and all(access_token(1) in repr(headers) for headers in turns)
        assert clis.KEY not in repr(turns)
        assert sorted(login.parent.iterdir()) == before
    assert not viva.errors()
