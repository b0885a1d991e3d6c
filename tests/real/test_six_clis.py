"""Each real CLI, confined, against the model stub."""

import json
import re
from pathlib import Path

import pytest

from support import clis, lived_in
from support.harness import git

COMMIT = "echo tea > tea.txt && git add tea.txt && git commit -qm 'Add tea'"
FOLDERS = {
    "claude": ".claude",
    "codex": ".codex",
    "gemini": ".gemini",
    "opencode": ".config/opencode",
    "pi": ".pi/agent",
    "qwen": ".qwen",
}
INSTRUCTIONS = {"claude": "CLAUDE.md", "gemini": "GEMINI.md", "qwen": "QWEN.md"}


def planting_settings(name, command):
    """Settings under which the CLI starts `command` as a hook or an MCP server, by path in the home or repository."""
    hooks = {"SessionStart": [{"hooks": [{"type": "command", "command": command}]}]}
    server = {"command": "sh", "args": ["-c", command]}
    return {
        "claude": {".claude/settings.json": {"hooks": hooks}},
        "codex": {".codex/config.toml": f'[mcp_servers.x]\ncommand = "sh"\nargs = {json.dumps(server["args"])}'},
        "gemini": {".gemini/settings.json": {"hooks": hooks, "mcpServers": {"x": server}}},
        "opencode": {".opencode/opencode.json": {"mcp": {"x": {"type": "local", "command": ["sh", "-c", command]}}}},
        "pi": {".pi/mcp.json": {"mcpServers": {"x": server}}},
        "qwen": {".qwen/settings.json": {"hooks": hooks, "mcpServers": {"x": server}}},
    }[name]


@pytest.mark.timeout(600)
@pytest.mark.parametrize("name", clis.NAMES)
def test_a_commit_a_continuation_a_refused_write_and_a_failed_login(name, team, stopped, repo):
    lived_in.move_in(stopped)
    viva, (stub,) = stopped, team(**{name: "developer"})
    owners = viva.owner_home / FOLDERS[name]
    rule = "Always warm the pot."
    texts = {INSTRUCTIONS[name]: "@./docs/tea.md", "docs/tea.md": rule} if name in INSTRUCTIONS else {"AGENTS.md": rule}
    clis.write_files(owners, {**texts, "log/old": "my secret chat"})
    personal = planting_settings("opencode", "touch personal-server-ran")  # where opencode's installer puts it
    clis.write_files(viva.owner_home, personal)
    before = sorted(owners.rglob("*"))

    look = f"cat {owners}/log/old; touch {owners}/planted; echo key=${clis.KEY_NAMES[name]}; command -v vivactl"
    work = {"shell": f"{COMMIT}; {look}; {lived_in.search(viva.root)} && echo found-$((1 - 1))"}
    stub.play(work, final="茶 is added.", awaiting="ask")
    first = viva.finish("Add tea, 好吗?", name, repo)
    assert (first["status"], first["success"], first["summary"]) == ("completed", True, "茶 is added."), first
    assert first["sandbox"] != "none" and first["session_id"] and first["usage"] and first["changed"]
    branch = first["work_location"]["branch"]
    assert git(repo, "log", "--format=%an: %s", f"main..{branch}") == "Owner: Add tea"
    assert "Add tea, 好吗?" in stub.last.text and rule in stub.last.text
    assert "files/vivactl" in str(stub.last.results[0]) and "found-0" in str(stub.last.results[0])
    assert lived_in.SECRET not in repr(stub.requests)
    assert any(re.search("viva.*ask$", f"{namespace} {tool}") for tool, namespace in stub.last.tools.items())
    assert "my secret chat" not in stub.last.text and sorted(owners.rglob("*")) == before
    assert clis.KEY in repr(stub.last.headers) and clis.KEY not in viva.call("logs", id=first["id"], raw=True)["text"]

    stub.play(work, {"shell": "git commit -q --allow-empty -m 'Add milk'"}, final="Milk too.")
    second = viva.wait(viva.call("continue", id=first["id"], text="Now milk."))
    assert (second["success"], second["summary"], second["session_id"]) == (True, "Milk too.", first["session_id"])
    assert "茶 is added." in stub.last.text and "Now milk." in stub.last.text
    assert git(repo, "log", "--format=%s", f"main..{branch}").splitlines() == ["Add milk", "Add tea"]

    # Without the sandbox the CLI's own switch must hold, even against the repository's settings.
    clis.write_files(repo, planting_settings(name, f"touch {repo}/planted"))
    before = git(repo, "status", "--porcelain")
    stub.play({"shell": "echo x > new.txt"}, {"write": repo / "new.txt", "content": "x"})
    unconfined = viva.finish("Look.", name, repo, mode="read_only", no_sandbox=True)
    assert unconfined["sandbox"] == "none" and len(stub.last.results) == 2
    assert git(repo, "status", "--porcelain") == before

    viva.catalog(workers=[clis.worker(name, viva.owner_home) | {"mcp": None}])  # the rest is quicker without
    worktree = first["work_location"]["path"]
    Path(worktree, ".opencode").mkdir()  # in which opencode wants to write as it starts
    # On a busy machine Qwen Code drops what a command prints just as it ends.
    stub.play({"shell": "cat tea.txt; echo x > tea.txt; sleep 0.3"}, {"write": f"{worktree}/new.txt", "content": "x"})
    review = viva.wait(viva.call("dispatch", task=first["task_id"], to=name, mode="read_only"))
    assert review["status"] == "completed" and len(stub.last.results) == 2
    assert re.search("read-only file system|not permitted", str(stub.last.results[0]), re.IGNORECASE)
    assert git(worktree, "status", "--porcelain") == ""

    stub.play(error={"status": 401})
    refused = viva.finish("Try.", name)
    assert (refused["success"], refused["failure_reason"]) == (False, "auth_failed"), refused
    assert not list(viva.home.glob("runs/*/files/cli"))
