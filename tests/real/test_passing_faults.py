"""A night's queue, on the real Claude Code, meets one passing fault after another."""

import sys

import pytest

from real.test_live_login import access_token, expired_login, token_service
from support import clis
from support.harness import until
from support.model_stub import ModelStub
from support.tls import impersonate

USAGE_LIMIT = {"type": "error", "error": {"type": "permission_error", "message": "You've reached your usage limit"}}


class Troubled(ModelStub):
    """It refuses an old token, and whatever comes while `fault` is set, after the tool call that begins a task."""

    fault = None
    after = 0

    def answer(self, api, request):
        if access_token(1) not in repr(request.headers):
            return 401, {"type": "error", "error": {"type": "authentication_error", "message": "Expired"}}, {}
        if self.fault and len(request.results) >= self.after:
            return self.fault
        return super().answer(api, request)


@pytest.mark.timeout(300)
@pytest.mark.skipif(sys.platform == "darwin", reason="Claude Code would use the machine's Keychain")
def test_ten_tasks_come_through_a_failed_refresh_an_overload_and_a_usage_limit(stopped, tmp_path):
    class Tokens(token_service([])):
        down = True

        def do_POST(self):
            if not Tokens.down:
                return super().do_POST()
            self.rfile.read(int(self.headers.get("content-length", 0)))
            return self.send_error(503)

    with Troubled() as stub, impersonate(Tokens, ["platform.claude.com", "api.anthropic.com"], tmp_path) as proxy:
        clis.write_files(stopped.owner_home, expired_login("claude", stub.url))
        engine = clis.engine("claude", stub.url)
        engine["login"] = True
        del engine["env"]["ANTHROPIC_API_KEY"]
        engine["env"]["CLAUDE_CODE_MAX_RETRIES"] = "1"
        stopped.catalog(engines=[engine], workers=[clis.worker("claude", stopped.owner_home) | {"mcp": None}])
        stopped.env |= proxy
        viva = clis.start(stopped)
        viva.call("config.set", key="limit_backoff", value="0.2s")
        viva.call("config.set", key="max_running", value=2)
        viva.member("ann", engine="claude")
        stub.play({"shell": "echo once >> work"})
        stub.fault = 529, {"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}}, {}
        tasks = [viva.run(f"Task {number}.", "ann")["task_id"] for number in range(10)]

        def until_held(reason):
            until(lambda: reason in [event["data"]["reason"] for event in viva.events("account.held")])

        until_held("auth_failed")
        Tokens.down = False
        until_held("overloaded")
        stub.after, stub.fault = 1, (403, USAGE_LIMIT, {})
        until_held("rate_limited")
        stub.fault = None

        assert [viva.wait(task)["success"] for task in tasks] == [True] * 10
    assert [(viva.home / "scratch" / task / "work").read_text() for task in tasks] == ["once\n"] * 10
    assert not viva.call("status")["attention"] and not viva.errors()
