"""Real agents that speak the Agent Client Protocol, confined, against the model stub."""

import re
import threading
from pathlib import Path

import pytest

from support import clis
from support.harness import git
from support.model_stub import ModelStub
from vivad.agents.events import TurnLogged
from vivad.agents.readers.acp import complaint

TOOLS = Path(__file__).parents[2] / ".tools"
PROGRAMS = {"hermes": TOOLS / "hermes/bin/hermes", "kimi": TOOLS / "kimi/node_modules/.bin/kimi"}
COMMIT = "echo tea > tea.txt && git add tea.txt && git commit -qm 'Add tea' && echo brewed"


def settings(name, url):
    hermes = f"""model: {{provider: custom, default: other-model, base_url: "{url}/v1", api_key: {clis.KEY}}}
agent: {{api_max_retries: 1}}
"""
    kimi = f"""default_model = "other-model"
telemetry = false
loop_control.max_attempts_per_step = 1
providers.stub = {{type = "openai", base_url = "{url}/v1", api_key = "{clis.KEY}"}}
models.other-model = {{provider = "stub", model = "other-model", max_context_size = 200000}}
models.stub-model = {{provider = "stub", model = "stub-model", max_context_size = 200000}}
"""
    return {".hermes/config.yaml": hermes} if name == "hermes" else {".kimi-code/config.toml": kimi}


def hire(viva, name, url):
    if name == "opencode":  # as an owner would add an agent
        clis.write_files(viva.owner_home, clis.settings(name, url))
        worker = clis.worker(name, viva.owner_home) | {"args": ["acp"], "reader": "acp", "model_flag": None}
        worker |= {"resume": None, "mcp": None, "write": {}, "read_only": {}}
        engine = clis.engine(name, url)
    elif not PROGRAMS[name].exists():
        pytest.skip(f"{name} is not installed: run scripts/acp-agents")
    else:
        clis.write_files(viva.owner_home, settings(name, url))
        worker = {"name": name, "command": str(PROGRAMS[name])}
        engine = {"id": name, "model": "stub-model", "endpoint": url}
    viva.catalog(workers=[worker | {"services": []}], engines=[engine])
    clis.start(viva).member("ann", "developer", name)
    return viva


@pytest.mark.timeout(300)
@pytest.mark.parametrize("name", ["hermes", "kimi", "opencode"])
def test_a_commit_through_a_restart_a_continuation_with_vivas_tools_and_an_overload(name, stopped, repo):
    with ModelStub() as stub:
        viva = hire(stopped, name, stub.url)
        thinking, restarted = threading.Event(), threading.Event()

        def work(request):
            thinking.set()
            restarted.wait(90)
            return {"tool": "terminal", "args": {"command": COMMIT}} if name == "hermes" else {"shell": COMMIT}

        stub.play(work, final="茶 is added.")
        started = viva.run("Add tea, 好吗?", "ann", repo)
        assert thinking.wait(60), viva.output(started["execution_id"])
        viva.kill()
        restarted.set()
        first = viva.start().wait(started)
        assert (first["success"], first["summary"]) == (True, "茶 is added."), viva.output(first["id"])
        assert first["sandbox"] != "none" and first["session_id"]
        assert git(repo, "log", "--format=%s", f"main..{first['work_location']['branch']}") == "Add tea"
        assert "Add tea, 好吗?" in stub.last.text and stub.last.model == "stub-model"
        if name == "hermes":  # The line that tells of its iteration limit, which takes too long to reach.
            logged = [event for line in viva.output(first["id"]).splitlines() for event in complaint(line)]
            assert TurnLogged(first["session_id"], None) in logged
        transcript = viva.call("logs", id=first["id"])["text"]
        assert re.search(r"(?ms)^call .*git commit.*^result .*brewed.*^agent  茶 is added", transcript), transcript

        (ask,) = (tool for tool in stub.last.tools if re.search("viva.*_ask$", tool))
        stub.play(work, {"tool": ask, "args": {"text": "Which milk?"}}, final="I asked.")
        second = viva.wait(viva.call("continue", id=first["id"], text="Now milk."))
        assert (second["question"], second["summary"]) == ("Which milk?", "I asked."), viva.output(second["id"])
        assert second["session_id"] == first["session_id"]
        assert "茶 is added." in stub.last.text and "Now milk." in stub.last.text
        assert "茶 is added." not in viva.call("logs", id=second["id"])["text"]

        if name != "opencode":  # which retries without end, and without a word
            stub.play(error={"status": 503})
            refused = viva.finish("Try.", "ann")
            assert refused["failure_reason"] == "overloaded", viva.output(refused["id"])
            assert refused["accounting"]["untouched"]
    assert not viva.errors()
